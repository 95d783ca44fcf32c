//! Makes and checks a bookkeeping commit: the supervisor's own change to one of the user's files,
//! which ticks off tasks or updates the lessons.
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
use dualloop_gates::Retry;
use dualloop_gates::secrets::added;

use super::merge::{self, Located, MergeError};
use super::{QueueContext, shards};
use crate::checks::hooks::{HookResult, Hooks, Refusal};
use crate::checks::secrets::Secrets;
use crate::git::{GitPath, TreeChange};
use crate::sys::error::{Error, Result};

/// A file's new content, and the message of the commit.
pub(super) struct FileEdit {
    pub(super) content: Vec<u8>,
    pub(super) message: String,
    /// Whether it contains an agent's text, so that the `secrets` gate and the hooks must check it.
    pub(super) is_untrusted: bool,
}

/// Commits what `edit` makes of the file at the target's head, if anything, and checks the result.
/// `base` is a commit that the target holds.
pub(super) fn propose(
    queue: &QueueContext,
    base: &ObjectId,
    merged: &[Arc<Packet>],
    path: &RepoPath,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Option<FileEdit>>,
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
    let Some(FileEdit { content, mut message, is_untrusted }) = edit(before.as_deref())? else {
        return Ok(Ok(None));
    };
    let new = Some(repo.write_file(path, old.as_ref(), &content)?);
    let Some(mut tree) = repo.apply(&head, &[TreeChange { path: git_path, old, new }])? else {
        return not_plain();
    };
    if is_untrusted {
        match check_untrusted(queue, &repo.work(&tree, &head)?, &message, path)? {
            Ok(passed) => (tree, message) = passed,
            Err(reason) => return refuse(reason),
        }
    } else {
        message = conform(queue, &tree, &head, message)?;
    }
    let commit = repo.commit_as_user(&tree, &head, &message)?;
    repo.keep(&refs.candidate(), &commit, &head)?;

    let shards = shards::split(queue, [].iter(), merged);
    match shards::verify(queue, &shards, (&head, &commit), Retry::Once, path.as_str())? {
        Ok(verified) => Ok(Ok(Some(verified))),
        Err((_, _, failure)) => {
            merge::release_candidate(queue);
            refuse(format!("With that change, {}. Fix the check.", failure.output.describe()))
        }
    }
}

/// Passes our own message through `commit-msg`. A refusal is ignored: nobody can reword the
/// message, and the file must not stay outdated.
pub(super) fn conform(
    queue: &QueueContext,
    tree: &ObjectId,
    parent: &ObjectId,
    message: String,
) -> Result<String> {
    let Some(hooks) = Hooks::find(queue.checks, parent)? else { return Ok(message) };
    Ok(hooks.conform_message(&queue.project.repo.work(tree, parent)?, &message)?.unwrap_or(message))
}

/// Runs the hooks and the `secrets` gate on a change with an agent's text. Returns the resulting
/// tree and message, or why the change must not be committed.
fn check_untrusted(
    queue: &QueueContext,
    work: &Work,
    message: &str,
    path: &RepoPath,
) -> Result<Result<(ObjectId, String), String>> {
    let (repo, secrets) = (&queue.project.repo, Secrets::new(queue.checks, &work.base));
    let mut result =
        HookResult { work: work.clone(), message: message.into(), refusals: Vec::new() };
    if let Some(hooks) = Hooks::find(queue.checks, &work.base)? {
        let is_own = |change: &TreeChange| change.path.name() == *path;
        result = hooks.check_commit(work, message, &is_own)?;
        // No worker is there to reword it, and most such hooks ask for a Conventional Commit.
        if result.refusals.iter().any(Refusal::is_of_the_message) {
            result = hooks.check_commit(work, &commit::conventional("docs", message), &is_own)?;
        }
    }
    if let Some(Refusal(output)) = result.refusals.first() {
        let excerpt = one_line(&secrets.hide(output.excerpt()), 200);
        return Ok(Err(format!("Your git hook refuses that: {} ({excerpt}).", output.describe())));
    }
    if let Some(finding) =
        added(&secrets.added_by(&repo.changes(&work.base, &result.work.commit)?)?)
    {
        return Ok(Err(secrets.hide(&finding.message)));
    }
    Ok(Ok((repo.tree_of(&result.work.commit)?, secrets.hide(&result.message))))
}

/// The event for an update. One that needed no commit is complete already.
pub(super) fn event(update: Bookkeeping, verified: Option<Verified>) -> Event {
    match verified {
        Some(verified) => {
            Event::CandidateVerified { contents: update.contents(), verified, update: Some(update) }
        }
        None => Event::BookkeepingDone { update },
    }
}

/// Turns the result of trying to update `file` into an event.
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
