//! Rebases the run's branch, as the user has edited it, onto the target's latest commit.
//!
//! Its commits are the user's, so no worker is sent to redo them. A conflict or a failing check
//! stops the session, and the user has to fix it.

use dualloop_core::base::finding::Finding;
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{BranchEdit, Landing, Work};
use dualloop_core::text::{code, list_some};

use crate::git::{History, KnownCommit, MergeState, Repo, SoughtChange};
use crate::sys::error::{Error, Result};

pub(super) enum Rebased {
    /// The rebased edit, or `None` if nothing is left of it.
    Edit(Option<BranchEdit>),
    /// The user has squashed all of it into this commit of the target's.
    Merged(ObjectId),
}

pub(super) fn rebase(
    repo: &Repo,
    branch: &str,
    edit: &BranchEdit,
    base: &ObjectId,
    onto: &ObjectId,
) -> Result<Rebased> {
    let (own, theirs) = (repo.history(&edit.tip, &[base, onto])?, repo.history(onto, &[base])?);
    let Some(start) = own.line().next().and_then(|first| first.parents.first()) else {
        return match own.line().next() {
            None => Ok(Rebased::Edit(None)),
            Some(_) => Err(Error::Repository(format!(
                "{branch} has no commit in common with your branch. Rebase it onto {}, or delete \
                 it.",
                onto.short()
            ))),
        };
    };
    if let Some(commit) = find_equivalent(&theirs, start, &edit.tip, base)? {
        return Ok(Rebased::Merged(commit));
    }
    // Commits that the user has reset away from the target must not come back with the branch.
    let has_old_base = repo.has(base.as_str())?
        && !repo.is_ancestor(base, onto)?
        && repo.is_ancestor(base, &edit.tip)?;
    if edit.dropped.is_empty() && !has_old_base && repo.is_ancestor(onto, &edit.tip)? {
        return Ok(Rebased::Edit(Some(edit.clone())));
    }
    let (mut top, mut tops) = (onto.clone(), Vec::new());
    for commit in own.line() {
        let parent = commit.parents.first().unwrap_or(start);
        if edit.dropped.contains(&commit.id) {
            // It is left out.
        } else if *parent == top && commit.parents.len() == 1 {
            top = commit.id.clone();
        } else if find_equivalent(&theirs, parent, &commit.id, base)?.is_none() {
            let work = Work { base: parent.clone(), commit: commit.id.clone() };
            top = pick(repo, branch, &work, top)?;
        }
        tops.push(top.clone());
    }
    let moved = |Landing { packet, commit }: &Landing| {
        let commit = own.step_of(commit).and_then(|step| tops.get(step)).unwrap_or(&top).clone();
        Landing { packet: *packet, commit }
    };
    let packets = edit.packets.iter().map(moved).collect();
    let edit = BranchEdit { tip: top.clone(), packets, dropped: Vec::new() };
    Ok(Rebased::Edit((top != *onto).then_some(edit)))
}

/// Finds a commit in the target's history that makes the same change as `from..to`.
fn find_equivalent(
    theirs: &History,
    from: &ObjectId,
    to: &ObjectId,
    base: &ObjectId,
) -> Result<Option<ObjectId>> {
    let known = KnownCommit {
        from: Some(from.clone()),
        commit: to.clone(),
        last: None,
        base: base.clone(),
    };
    Ok(
        match theirs.merge_state(&SoughtChange { known: Some(known), ..SoughtChange::default() })? {
            MergeState::Merged(commit) => Some(commit),
            MergeState::Reverted(_) | MergeState::Absent => None,
        },
    )
}

/// Cherry-picks `work` onto `top`. Like `git rebase`, it skips a commit that has become empty.
fn pick(repo: &Repo, branch: &str, work: &Work, top: ObjectId) -> Result<ObjectId> {
    let picked = repo.cherry_pick(work, &top)?;
    if !picked.conflicts.is_empty() {
        let files = list_some(picked.conflicts.iter().map(|path| code(path)), 10);
        return Err(Error::Repository(format!(
            "You have edited {branch}, and its commit {} no longer applies in {files}, so nothing \
             was merged. Rebase that branch onto yours, without what the plan no longer has, and \
             then `dualloop resume`.",
            work.commit.short()
        )));
    }
    let was_empty = repo.tree_of(&work.base)? == repo.tree_of(&work.commit)?;
    if picked.tree == repo.tree_of(&top)? && !was_empty {
        return Ok(top);
    }
    repo.copy_commit(&work.commit, &picked.tree, &top)
}

/// The error for checks that fail on the user's version of the branch.
pub(super) fn refusal(branch: &str, findings: &[Finding]) -> Error {
    let describe = |finding: &Finding| {
        format!("{}\n{}\n", finding.message, finding.evidence.as_deref().unwrap_or_default())
    };
    Error::Repository(format!(
        "You have edited {branch}, and it does not pass, so nothing was merged. Fix it there, and \
         then `dualloop resume`.\n{}",
        findings.iter().map(describe).collect::<String>().trim_end()
    ))
}
