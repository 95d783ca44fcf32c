//! The one step that touches the user's checkout: a fast-forward to a verified commit.
//!
//! The merge is checked first, then journalled, and only then made. So any half-written file among
//! those that it changes was written by us, and the merge can be finished.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use dualloop_core::base::check::Verified;
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{Bookkeeping, Contents, Event, Landing, Merge, Target};
use dualloop_core::run::queue::QueueEntry;
use dualloop_core::text::list_some;

use super::QueueContext;
use super::obstacles::obstacles;
use crate::git::{RefEdit, Repo};
use crate::sys::error::{Error, Result};

/// How long to wait for git's locks. An editor or a shell prompt holds the index for a moment, and
/// a commit for as long as its hooks take.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
const LOCK_RETRY: Duration = Duration::from_millis(100);

/// The target's head, and the checkout that has the target checked out, if any.
pub(super) struct Located {
    pub(super) head: ObjectId,
    pub(super) checkout: Option<Arc<Repo>>,
}

/// Why the target was not moved.
pub(super) enum MergeError {
    /// The target has moved since the candidate was built.
    Overtaken,
    /// The merge cannot be made now. Holds the advice for the user.
    Refused(String),
}

impl MergeError {
    /// The event that reports this error. `file` is the one that a bookkeeping commit changes.
    pub(super) fn into_event(self, contents: Contents, file: &str) -> Event {
        let Self::Refused(reason) = self else { return Event::MergeOvertaken { contents } };
        let reason = match contents {
            Contents::Tick => format!(
                "Merged tasks were not ticked off in {file}. {reason} The next `dualloop run` of \
                 it ticks them, without doing them again."
            ),
            Contents::Lessons => format!(
                "The lessons in {file} were not updated. {reason} The next run tries again."
            ),
            Contents::Branch | Contents::Part(_) => reason,
        };
        Event::MergeRefused { contents, reason }
    }
}

pub(super) fn locate(queue: &QueueContext, base: &ObjectId) -> Result<Result<Located, String>> {
    let repo = &queue.project.repo;
    let target = &queue.run.target;
    let (head, folder) = match target {
        Target::Branch(name) => match repo.branch(name)? {
            // Git names the wrong folder for a checkout whose git directory is elsewhere.
            Some(branch) if repo.current_branch()?.as_ref() == Some(name) => {
                (branch.id, Some(repo.root().to_owned()))
            }
            Some(branch) => (branch.id, branch.worktree.filter(|folder| folder.is_dir())),
            None => {
                return Ok(Err(format!(
                    "The branch {name} is gone. Make it again with `git branch {name}`, or merge \
                     the run's branch yourself."
                )));
            }
        },
        Target::DetachedHead => match repo.target_head(target, base, &repo.status()?)? {
            Some(head) => (head, Some(repo.root().to_owned())),
            None => {
                let base = base.short();
                return Ok(Err(format!(
                    "HEAD is no longer detached at {base}. Go back with `git switch --detach \
                     {base}`, or merge the run's branch yourself."
                )));
            }
        },
    };
    let open = |folder: Utf8PathBuf| {
        if folder == repo.root() {
            Ok(Arc::clone(repo))
        } else {
            Repo::discover(&folder).map(Arc::new)
        }
    };
    let checkout = match folder.map(open).transpose() {
        Err(Error::Repository(_)) => {
            return Ok(Err(format!(
                "{target} is checked out where git cannot find it. Switch to another branch there."
            )));
        }
        other => other?,
    };
    // A rebase detaches HEAD, and still has the branch.
    let operation = match &checkout {
        Some(checkout) => checkout.unfinished_operation(),
        None => repo.is_being_rebased(&target.to_string()).then_some("rebase"),
    };
    Ok(match operation {
        Some(operation) => {
            Err(format!("A {operation} of {target} is under way. Finish or abort it."))
        }
        None => Ok(Located { head, checkout }),
    })
}

/// Waits until nobody holds a lock that the merge needs. Returns advice for the user on a timeout.
fn await_locks(queue: &QueueContext, checkout: Option<&Repo>) -> Result<Option<String>> {
    let began = Instant::now();
    let repo = checkout.unwrap_or(&queue.project.repo);
    while let Some(lock) = repo.locks(&queue.run.target, checkout.is_some()).pop() {
        let age = lock.metadata().and_then(|lock| lock.modified()).ok();
        let age = age.and_then(|made| made.elapsed().ok()).unwrap_or_default();
        if age.max(began.elapsed()) > LOCK_TIMEOUT {
            return Ok(Some(format!(
                "Git's lock {lock} stops the merge. Let the git command that holds it end, or \
                 delete the file if none is running."
            )));
        }
        if queue.checks.config.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        std::thread::sleep(LOCK_RETRY);
    }
    Ok(None)
}

/// Checks whether the candidate can be merged, without changing the user's checkout. `base` is the
/// run's base.
pub(super) fn check_mergeable(
    queue: &QueueContext,
    base: &ObjectId,
    contents: &Contents,
    verified: &Verified,
    update: Option<&Bookkeeping>,
) -> Result<Event> {
    // A tick or a lesson is one commit, on the target's head as it then was.
    let parent = if contents.is_bookkeeping() {
        queue.project.repo.parent(verified.commit())?
    } else {
        base.clone()
    };
    Ok(match plan_merge(queue, &parent, verified)? {
        Ok(merge) => {
            Event::MergeBegan { contents: contents.clone(), merge, update: update.cloned() }
        }
        Err(error) => give_up(queue, error, contents, update),
    })
}

fn give_up(
    queue: &QueueContext,
    error: MergeError,
    contents: &Contents,
    update: Option<&Bookkeeping>,
) -> Event {
    if contents.is_bookkeeping() {
        release_candidate(queue);
    }
    error.into_event(contents.clone(), update.map_or("", Bookkeeping::file))
}

pub(super) fn release_candidate(queue: &QueueContext) {
    // A leftover ref does no harm.
    let _ = queue.project.repo.edit_refs([RefEdit::Delete(queue.run.refs.candidate())]);
}

fn plan_merge(
    queue: &QueueContext,
    base: &ObjectId,
    verified: &Verified,
) -> Result<Result<Merge, MergeError>> {
    let Located { head, checkout } = match locate(queue, base)? {
        Ok(located) => located,
        Err(reason) => return Ok(Err(MergeError::Refused(reason))),
    };
    if head != *base {
        return Ok(Err(MergeError::Overtaken));
    }
    let merge = Merge { from: head, to: verified.commit().clone() };
    let refusal = match await_locks(queue, checkout.as_deref())? {
        None => would_overwrite(checkout.as_deref(), &merge)?,
        locked => locked,
    };
    Ok(refusal.map_or(Ok(merge), |reason| Err(MergeError::Refused(reason))))
}

/// Returns advice for the user if the merge would overwrite their files.
fn would_overwrite(checkout: Option<&Repo>, merge: &Merge) -> Result<Option<String>> {
    let Some(checkout) = checkout else { return Ok(None) };
    let changes = checkout.changes(&merge.from, &merge.to)?;
    let found = obstacles(checkout.root().as_ref(), &changes, &checkout.status()?.dirty);
    let names = list_some(found.iter().map(|path| path.display()), 10);
    Ok((!found.is_empty()).then(|| {
        format!(
            "Merging would overwrite your uncommitted or ignored files: {names}. \
             Commit, stash or move them."
        )
    }))
}

/// Makes the fast-forward that the journal records, or finishes an interrupted one.
fn make(queue: &QueueContext, merge: &Merge) -> Result<Result<(), MergeError>> {
    let repo = &queue.project.repo;
    let began = Instant::now();
    loop {
        let Located { head, checkout } = match locate(queue, &merge.from)? {
            Ok(located) => located,
            Err(reason) => return Ok(Err(MergeError::Refused(reason))),
        };
        if head != merge.from {
            if repo.is_ancestor(&merge.to, &head)? {
                break;
            }
            return Ok(Err(MergeError::Overtaken));
        }
        // The merge stays due, since a crash that left the lock may have left half of the files.
        if let Some(advice) = await_locks(queue, checkout.as_deref())? {
            return Err(Error::Repository(advice));
        }
        let stderr = match fast_forward(queue, checkout.as_deref(), merge) {
            Ok(true) => break,
            Ok(false) => "the checkout keeps changing.".to_owned(),
            Err(Error::Git { stderr, .. }) if stderr.contains(".lock") => stderr,
            Err(Error::Git { stderr, .. }) => {
                if locate(queue, &merge.from)?.is_ok_and(|now| now.head != merge.from) {
                    continue;
                }
                let advice = would_overwrite(checkout.as_deref(), merge)?;
                let reason = advice.unwrap_or_else(|| format!("Git would not merge: {stderr}"));
                return Ok(Err(MergeError::Refused(reason)));
            }
            Err(other) => return Err(other),
        };
        if began.elapsed() > LOCK_TIMEOUT * 2 {
            return Ok(Err(MergeError::Refused(format!("Git would not merge: {stderr}"))));
        }
        std::thread::sleep(LOCK_RETRY);
    }
    crate::sys::failpoint::pass("fast-forwarded");
    Ok(Ok(()))
}

/// Fast-forwards the target from `base`, for a command that keeps no journal.
pub(super) fn at_once(
    queue: &QueueContext,
    base: &ObjectId,
    verified: &Verified,
) -> Result<Result<(), MergeError>> {
    plan_merge(queue, base, verified)?.map_or_else(|error| Ok(Err(error)), |it| make(queue, &it))
}

/// Merges the candidate. `landed` are the packets in it.
pub(super) fn merge(
    queue: &QueueContext,
    contents: &Contents,
    merge: &Merge,
    update: Option<&Bookkeeping>,
    landed: &[(QueueEntry, ObjectId)],
) -> Result<Vec<Event>> {
    let repo = &queue.project.repo;
    let refs = &queue.run.refs;
    if let Err(error) = make(queue, merge)? {
        // The candidate keeps its ref: after a full disk, this merge is still to be finished.
        return Ok(vec![error.into_event(contents.clone(), update.map_or("", Bookkeeping::file))]);
    }
    // The user's branch now holds this work. Attempts that did not land keep their refs.
    let obsolete = landed.iter().flat_map(|(entry, _)| {
        [refs.snapshot(entry.number, entry.attempt), refs.checked_work(entry.number, entry.attempt)]
    });
    let obsolete =
        obsolete.chain([refs.candidate(), refs.rebuilt(), refs.ticked()]).map(RefEdit::Delete);
    // A leftover ref does no harm, and the merge has succeeded.
    let _ = repo.edit_refs(obsolete);
    if let Some(Bookkeeping::Lessons(update)) = update {
        super::lessons::record_merged(queue, update, &merge.to);
    }
    if let Contents::Part(packets) = contents {
        let history = repo.history(&merge.to, &[&merge.from])?;
        let commits = packets.iter().zip(history.line());
        let commits = commits.map(|(&packet, it)| Landing { packet, commit: it.id.clone() });
        return Ok(vec![Event::PartMerged { commits: commits.collect() }]);
    }
    let merged = Event::Merged { contents: contents.clone(), commit: merge.to.clone() };
    let done = update.map(|update| Event::BookkeepingDone { update: update.clone() });
    Ok([merged].into_iter().chain(done).collect())
}

/// Fast-forwards the target. Does nothing, and returns `false`, if the user's HEAD has moved since
/// the target was located.
fn fast_forward(queue: &QueueContext, checkout: Option<&Repo>, merge: &Merge) -> Result<bool> {
    let repo = &queue.project.repo;
    let target = &queue.run.target;
    let Some(checkout) = checkout else {
        let name = format!("refs/heads/{target}");
        let edit = RefEdit::Move { name, from: merge.from.clone(), to: merge.to.clone() };
        return repo.edit_refs([edit]).map(|()| true);
    };
    let changes = checkout.changes(&merge.from, &merge.to)?;
    let status = checkout.status()?;
    let current = status.branch.map_or(Target::DetachedHead, Target::Branch);
    if current != *target || status.head.as_ref() != Some(&merge.from) {
        return Ok(false);
    }
    let found = obstacles(checkout.root().as_ref(), &changes, &status.dirty);
    for change in changes.iter().filter(|change| found.contains(change.path.as_path())) {
        checkout.remove_half_merged_file(change)?;
    }
    checkout.fast_forward(target, &merge.to).map(|()| true)
}
