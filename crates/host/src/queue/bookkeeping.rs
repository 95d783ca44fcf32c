//! Makes and checks the supervisor's own commit to one file of the user's: a tick, or the lessons.
//!
//! Nothing here touches the user's checkout. The commit is merged like any other candidate.

use std::sync::Arc;

use dualloop_core::base::check::Verified;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::commit;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Contents, Event, Work};
use dualloop_core::text::one_line;
use dualloop_gates::secrets::added;
use dualloop_gates::{Purpose, Requirements, verify};

use super::Queue;
use super::merge::{self, Located, MergeError};
use crate::checks::Runner;
use crate::checks::hooks::{Hooked, Hooks, Refusal};
use crate::checks::secrets::Secrets;
use crate::git::{Change, GitPath};
use crate::sys::error::{Error, Result};

/// What a file is to hold, and the message of the commit.
pub(super) struct Edit {
    pub(super) content: Vec<u8>,
    pub(super) message: String,
    /// It holds an agent's words, so the `secrets` gate and the hooks judge it.
    pub(super) is_untrusted: bool,
}

/// Commits what `edit` makes of the file at the target's head, if anything, and checks the result.
/// `base` is a commit that the target holds.
pub(super) fn propose(
    queue: &Queue,
    base: &ObjectId,
    merged: &[Arc<Packet>],
    path: &RepoPath,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Option<Edit>>,
) -> Result<Result<Option<Verified>, MergeError>> {
    let repo = &queue.project.repo;
    let refs = &queue.run.refs;
    let refuse = |reason| Ok(Err(MergeError::Refused(reason)));
    let Located { head, checkout } = match merge::locate(queue, base)? {
        Ok(located) => located,
        Err(reason) => return refuse(reason),
    };
    let git_path = GitPath::new(path.as_str().as_bytes());
    if let Some(checkout) = checkout
        && checkout.status()?.dirty.contains(&git_path)
    {
        return refuse(format!("{path} has uncommitted changes. Commit or stash them."));
    }
    let old = repo.entry(&head, path)?;
    let not_plain = || refuse(format!("{path} is not a plain file. Make it one."));
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return not_plain();
    }
    let before = old.as_ref().map(|old| repo.read_file(path, old)).transpose()?;
    let Some(Edit { content, mut message, is_untrusted }) = edit(before.as_deref())? else {
        return Ok(Ok(None));
    };
    let new = Some(repo.write_file(path, old.as_ref(), &content)?);
    let Some(mut tree) = repo.apply(&head, &[Change { path: git_path, old, new }])? else {
        return not_plain();
    };
    if is_untrusted {
        match vet(queue, &repo.work(&tree, &head)?, &message, path)? {
            Ok(passed) => (tree, message) = passed,
            Err(reason) => return refuse(reason),
        }
    } else if let Some(hooks) = Hooks::find(queue.checks, &head)? {
        // A message that nobody can reword must not leave the file out of date for good.
        message = hooks.fit_message(&repo.work(&tree, &head)?, &message)?.unwrap_or(message);
    }
    let commit = repo.commit_as_user(&tree, &head, &message)?;
    repo.keep(&refs.candidate(), &commit, &head)?;

    let requirements = Requirements::of_suite(queue.suite_after(merged), Purpose::Merge);
    let change = dualloop_gates::Change::new(&head, &commit);
    let report = verify(&change, &requirements, &mut Runner::new(queue.checks))?;
    if let Ok(verified) = report.proof() {
        return Ok(Ok(Some(verified)));
    }
    merge::release_candidate(queue);
    let failure = report.failures.first().map_or("a check fails".into(), |it| it.output.account());
    refuse(format!("With that change, {failure}. Fix the check."))
}

/// The tree and the message as the hooks leave them, or why the change must not be committed.
fn vet(
    queue: &Queue,
    work: &Work,
    message: &str,
    path: &RepoPath,
) -> Result<Result<(ObjectId, String), String>> {
    let (repo, secrets) = (&queue.project.repo, Secrets::new(queue.checks, &work.base));
    let mut hooked = Hooked { work: work.clone(), message: message.into(), refusals: Vec::new() };
    if let Some(hooks) = Hooks::find(queue.checks, &work.base)? {
        let is_own = |change: &Change| change.path.name() == *path;
        hooked = hooks.judge(work, message, &is_own)?;
        // No worker is there to reword it, and most such hooks ask for a Conventional Commit.
        if hooked.refusals.iter().any(Refusal::is_of_the_message) {
            hooked = hooks.judge(work, &commit::conventional("docs", message), &is_own)?;
        }
    }
    if let Some(Refusal(ran)) = hooked.refusals.first() {
        let said = one_line(&secrets.hide(ran.excerpt()), 200);
        return Ok(Err(format!("Your git hook refuses that: {} ({said}).", ran.account())));
    }
    if let Some(finding) =
        added(&secrets.added_by(&repo.changes(&work.base, &hooked.work.commit)?)?)
    {
        return Ok(Err(secrets.hide(&finding.message)));
    }
    Ok(Ok((repo.tree_of(&hooked.work.commit)?, secrets.hide(&hooked.message))))
}

/// The event for an update, which is complete already if it took no commit.
pub(super) fn event(update: Bookkeeping, verified: Option<Verified>) -> Event {
    match verified {
        Some(verified) => {
            Event::CandidateVerified { contents: update.contents(), verified, update: Some(update) }
        }
        None => Event::BookkeepingDone { update },
    }
}

/// The event for whatever came of trying to update `file`.
pub(super) fn outcome(
    contents: Contents,
    file: &str,
    made: Result<Result<Event, MergeError>>,
) -> Result<Event> {
    let made = match made {
        // The supervisor tries these again.
        Err(error @ (Error::Cancelled | Error::Git { .. })) => return Err(error),
        // The work is merged, so a file that cannot be written fails no run.
        Err(error) => Err(MergeError::Refused(error.to_string())),
        Ok(made) => made,
    };
    Ok(made.unwrap_or_else(|error| error.into_event(contents, file)))
}
