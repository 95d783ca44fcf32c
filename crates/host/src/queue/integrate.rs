//! Commits packets' work on the run's branch or on the candidates ahead, one commit each.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::commit;
use dualloop_core::run::event::{BranchEdit, Event, Landing, Stacked};
use dualloop_core::run::queue::QueueEntry;
use dualloop_core::text::{code, list_some};
use dualloop_gates::reports::may_be_slow;

use super::QueueContext;
use super::old_tests::may_alter_tests;
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::sys::error::Result;

/// Commits the first of the `waiting` packets on `parent`, as many as can be checked together.
pub(super) fn stack_next(
    queue: &QueueContext,
    tip: &ObjectId,
    parent: &ObjectId,
    waiting: &[QueueEntry],
    share: usize,
) -> Result<Event> {
    let is_quick = |entry: &&QueueEntry| {
        let project = &queue.project.settings.project;
        !project.checks.iter().chain(entry.packet.all_checks()).any(|it| may_be_slow(it))
    };
    let is_alike = |entry: &&QueueEntry| entry.packet.on == waiting[0].packet.on;
    let quick = waiting.iter().take_while(is_quick).take_while(is_alike).count();
    let batch = if quick > 0 {
        &waiting[..quick]
    } else {
        alike(queue, &waiting[..share.min(waiting.len())])?
    };
    let (mut commits, mut works, mut top) = (Vec::new(), Vec::new(), parent.clone());
    for entry in batch {
        match stack(queue, entry, &top)? {
            Ok(commit) => top = commit,
            Err(conflict) if top == *tip => return Ok(conflict),
            // It gets its turn when those before it have landed.
            Err(_) => break,
        }
        commits.push(Landing { packet: entry.number, commit: top.clone() });
        works.push(entry.work.commit.clone());
    }
    queue.project.repo.keep(&queue.run.refs.candidate(), &top, tip)?;
    let (parent, width) = (parent.clone(), queue.checks.pool.width());
    Ok(Event::CandidateStacked(Stacked { parent, commits, works, is_quick: quick > 0, width }))
}

/// The first of these packets, and those after it that the same gates can judge with it.
fn alike<'a>(queue: &QueueContext, waiting: &'a [QueueEntry]) -> Result<&'a [QueueEntry]> {
    let [first, _, ..] = waiting else { return Ok(waiting) };
    let labels = |entry: &QueueEntry| queue.checks.labels_for(&entry.packet.on);
    for (position, entry) in waiting.iter().enumerate() {
        if entry.is_unchecked != first.is_unchecked
            || labels(entry) != labels(first)
            || entry.is_unchecked && may_alter_tests(queue, entry)?
        {
            return Ok(&waiting[..position.max(1)]);
        }
    }
    Ok(waiting)
}

/// Recreates the landed commits on `onto`, up to the first conflict. Those in the user's `edit` are
/// there already.
pub(super) fn rebuild(
    queue: &QueueContext,
    onto: &ObjectId,
    edit: Option<&BranchEdit>,
    landed: &[(QueueEntry, ObjectId)],
) -> Result<Event> {
    let repo = &queue.project.repo;
    let mut commits = edit.map(|edit| edit.packets.clone()).unwrap_or_default();
    let mut top = edit.map_or(onto, |edit| &edit.tip).clone();
    for (entry, old) in landed.iter().skip(commits.len()) {
        top = if repo.parent(old)? == top {
            old.clone()
        } else {
            match stack(queue, entry, &top)? {
                Ok(commit) => commit,
                Err(conflict) => return Ok(conflict),
            }
        };
        commits.push(Landing { packet: entry.number, commit: top.clone() });
    }
    if top != *onto {
        repo.keep(&queue.run.refs.rebuilt(), &top, onto)?;
    }
    Ok(Event::Rebuilt { base: onto.clone(), commits })
}

/// Commits the packet's work on `parent`. The inner error is its rejection, for a conflict or for
/// its message.
pub(super) fn stack(
    queue: &QueueContext,
    entry: &QueueEntry,
    parent: &ObjectId,
) -> Result<Result<ObjectId, Event>> {
    let repo = &queue.project.repo;
    let refs = &queue.run.refs;
    repo.retry_on_gc(|| {
        let stacked = commit_on(queue, entry, parent)?;
        // Protect each commit once `git gc` has been seen. Until then, one ref on top of the whole
        // stack is enough.
        if let Ok(commit) = &stacked
            && repo.has_seen_gc()
        {
            repo.keep(&refs.candidate(), commit, parent)?;
        }
        Ok(stacked)
    })
}

fn commit_on(
    queue: &QueueContext,
    entry: &QueueEntry,
    parent: &ObjectId,
) -> Result<Result<ObjectId, Event>> {
    let picked = queue.project.repo.pick_work(
        &entry.work,
        parent,
        &queue.project.settings.project.shared,
    )?;
    if !picked.conflicts.is_empty() {
        let files = list_some(picked.conflicts.iter().map(|path| code(path)), 10);
        let message = format!("Its changes conflict with newer commits in {files}.");
        let findings = vec![Finding::new(Gate::Integration, Severity::Critical, message)];
        return Ok(Err(Event::Rejected { packet: entry.number, findings, build: None }));
    }
    let message = match queue.project.repo.message_of(&entry.work)? {
        Some(from_hooks) => from_hooks,
        None => commit::message(&queue.project.settings.project, &entry.packet, &entry.description),
    };
    let mut message = Secrets::new(queue.checks, &entry.work.base).hide(&message);
    // An accepted `unchanged` has been through no gate.
    if entry.work.commit == entry.work.base
        && let Some(hooks) = Hooks::find(queue.checks, &entry.work.base)?
    {
        match hooks.conform_message(&entry.work, &message)? {
            Ok(accepted) => message = accepted,
            Err(refusal) => {
                let findings = vec![refusal.finding(&message)];
                return Ok(Err(Event::Rejected { packet: entry.number, findings, build: None }));
            }
        }
    }
    let message = commit::with_trailers(&message, &entry.packet);
    queue.project.repo.commit_as_user(&picked.tree, parent, &message).map(Ok)
}
