//! Finds the two commits between which a run's or a packet's change lies.

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::scope::Scope;
use dualloop_core::commit::merged::Message;
use dualloop_core::run::event::Work;
use dualloop_core::run::state::{Attempt, PacketProgress, State};

use crate::git::Repo;
use crate::sys::error::{Error, Result};

/// The packet's commit, or else its latest work as the gates left it. `None` if it has none, or if
/// git has pruned that.
pub fn of_packet(repo: &Repo, progress: &PacketProgress) -> Result<Option<Work>> {
    let present = |commit: Option<&ObjectId>| match commit {
        Some(commit) if progress.phase.is_landed() && repo.has(commit.as_str())? => {
            Ok(Some(commit.clone()))
        }
        _ => Ok::<_, Error>(None),
    };
    let commit = match (present(progress.phase.commit())?, present(progress.own_commit.as_ref())?) {
        // The user's squash holds other packets too.
        (Some(held), Some(own)) if Message::read(&repo.message(&held)?).packets.len() != 1 => {
            Some(own)
        }
        (held, own) => held.or(own),
    };
    if let Some(commit) = commit {
        return Ok(Some(Work { base: repo.parent(&commit)?, commit }));
    }
    let Some(work) = progress.work() else { return Ok(None) };
    Ok(repo.has(work.commit.as_str())?.then(|| work.clone()))
}

/// The files of an attempt that has not landed: as the gates left them, or else as its worker did.
/// `None` if it has left none, or if git has pruned them.
pub fn of_attempt(repo: &Repo, attempt: &Attempt) -> Result<Option<Work>> {
    for work in attempt.checked_work.iter().chain(attempt.snapshot()) {
        if repo.has(work.commit.as_str())? && repo.has(work.base.as_str())? {
            return Ok(Some(work.clone()));
        }
    }
    Ok(None)
}

/// What a merge would bring. `None` if the run's branch holds nothing.
pub fn of_branch(repo: &Repo, state: &State, shared: &Scope) -> Result<Option<Work>> {
    let branch = &state.branch;
    if !branch.has_work() {
        return Ok(None);
    }
    let own = branch.landed.iter().filter(|it| !branch.is_in_edit(it.packet));
    let mut changes = Vec::new();
    for commit in branch.edit.iter().flat_map(|edit| &edit.dropped) {
        changes.push(repo.reversal(commit)?);
    }
    for commit in own.map(|landing| &landing.commit) {
        changes.push(Work { base: repo.parent(commit)?, commit: commit.clone() });
    }
    let (base, start) = match &branch.edit {
        None => (branch.base.clone(), &branch.base),
        // The user may have rebased it.
        Some(edit) => {
            let head = super::reconcile::head_of(repo, state)?;
            let fork = repo.git(&["merge-base", edit.tip.as_str(), head.as_str()]).answer()?;
            (fork.as_deref().and_then(ObjectId::parse).unwrap_or(head), &edit.tip)
        }
    };
    Ok(Some(Work { commit: compose(repo, start, &changes, shared)?, base }))
}

/// What the run has merged, without the user's commits in between. `None` if nothing is merged.
pub fn of_merged(repo: &Repo, state: &State, shared: &Scope) -> Result<Option<Work>> {
    let mut changes = Vec::new();
    for progress in state.worklist.planned().filter(|it| it.is_merged() && it.own_commit.is_some())
    {
        changes.extend(of_packet(repo, progress)?);
    }
    let head = super::reconcile::head_of(repo, state)?;
    let history = repo.history(&head, &[&state.branch.first_base])?;
    changes.sort_by_key(|change| history.step_of(&change.commit));
    let Some(base) = changes.first().map(|first| first.base.clone()) else { return Ok(None) };
    Ok(Some(Work { commit: compose(repo, &base, &changes, shared)?, base }))
}

/// Applies the changes to `start` in turn. That makes no commit while each follows the one before.
fn compose(repo: &Repo, start: &ObjectId, changes: &[Work], shared: &Scope) -> Result<ObjectId> {
    changes.iter().try_fold(start.clone(), |top, change| match change.base == top {
        true => Ok(change.commit.clone()),
        false => Ok(repo.work(&repo.pick_work(change, &top, shared)?.tree, &top)?.commit),
    })
}
