//! Commits packets' work on the tip of the run's branch, one commit each.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::commit;
use dualloop_core::run::event::{BranchEdit, Event, Landing};
use dualloop_core::run::queue::QueueEntry;
use dualloop_core::text::{code, list_some};
use dualloop_gates::{Change, Purpose, Requirements, blame, verify};

use super::QueueContext;
use crate::checks::Runner;
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::sys::error::Result;

/// Lands the batch if the project's checks and the batch's own pass on top of it.
///
/// The last batch is checked as for the merge, so that those checks need not run twice.
pub(super) fn integrate(
    queue: &QueueContext,
    tip: &ObjectId,
    batch: &[QueueEntry],
    is_last: bool,
) -> Result<Event> {
    let mut commits = Vec::new();
    let mut top = tip.clone();
    for entry in batch {
        match stack(queue, entry, &top)? {
            Ok(commit) => top = commit,
            Err(conflict) if commits.is_empty() => return Ok(conflict),
            // It gets its turn when those before it have landed.
            Err(_) => break,
        }
        commits.push(Landing { packet: entry.number, commit: top.clone() });
    }
    let batch = &batch[..commits.len()];
    queue.project.repo.keep(&queue.run.refs.candidate(), &top, tip)?;
    let suite = batch
        .iter()
        .fold(queue.suite_after(&[]), |suite, entry| suite.requiring(entry.packet.all_checks()));
    let purpose = if is_last { Purpose::LastLanding } else { Purpose::Landing };
    let (requirements, runner) =
        (Requirements::of_suite(suite, purpose), &mut Runner::new(queue.checks));
    let report = verify(&Change::new(tip, &top), &requirements, runner)?;
    Ok(match (report.proof(), batch) {
        (Ok(verified), _) => Event::Landed { commits, verified },
        (Err(build), [QueueEntry { number, work, .. }]) => {
            let alone = Change::new(&work.base, &work.commit);
            let blame = |failure| blame::landing(failure, &requirements.suite, &alone, tip, runner);
            let findings = report.failures.iter().map(blame).collect::<Result<_>>()?;
            Event::Rejected { packet: *number, findings, build: Some(build) }
        }
        (Err(build), _) => {
            Event::BatchFailed { packets: batch.iter().map(|it| it.number).collect(), build }
        }
    })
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
fn stack(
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
    let picked = queue.project.repo.cherry_pick(&entry.work, parent)?;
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
