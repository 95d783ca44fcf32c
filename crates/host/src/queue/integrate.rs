//! Puts packets' work on the tip, one commit each.

use dualloop_core::base::check::Build;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::commit;
use dualloop_core::run::event::{BranchEdit, Event, Landing};
use dualloop_core::text::{code, list_some};

use super::QueueEntry;
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::checks::verify::{Failure, Suite};
use crate::checks::workshop::Workshop;
use crate::sys::error::Result;
use crate::sys::sync::locked;

/// Lands the batch if the project's checks and the batch's own pass on top of it.
///
/// The last batch is checked as for the merge, so that those checks need not run twice.
pub(super) fn integrate(
    workshop: &Workshop,
    tip: &ObjectId,
    batch: &[QueueEntry],
    is_last: bool,
) -> Result<Event> {
    let mut commits = Vec::new();
    let mut top = tip.clone();
    for entry in batch {
        match stack(workshop, entry, &top)? {
            Ok(commit) => top = commit,
            Err(conflict) if commits.is_empty() => return Ok(conflict),
            // It gets its turn when those before it have landed.
            Err(_) => break,
        }
        commits.push(Landing { packet: entry.number, commit: top.clone() });
    }
    let batch = &batch[..commits.len()];
    workshop.repo.keep(&workshop.refs.candidate(), &top, tip)?;
    let suite = Suite::of_project(workshop).with_fresh_set_up(is_last);
    let suite = batch.iter().fold(suite, |suite, entry| suite.with(&entry.packet));
    let judged = locked(&workshop.clean).judge(workshop, &suite, &top, tip)?;
    Ok(match ((Build { commit: top, checks: judged.checks }).verify(), batch) {
        (Ok(verified), _) => Event::Landed { commits, verified },
        (Err(build), [entry]) => {
            let findings = blame(workshop, entry, tip, &suite, &judged.failures)?;
            Event::Rejected { packet: entry.number, findings, build: Some(build) }
        }
        (Err(build), _) => {
            Event::BatchFailed { packets: batch.iter().map(|p| p.number).collect(), build }
        }
    })
}

/// The work passed in its slot. Either it leant on something there, or it clashes with the tip.
fn blame(
    workshop: &Workshop,
    entry: &QueueEntry,
    tip: &ObjectId,
    suite: &Suite,
    failures: &[Failure],
) -> Result<Vec<Finding>> {
    let mut clean = locked(&workshop.clean);
    let blame = |failure: &Failure| {
        let commands = suite.leading_to(&failure.ran.command);
        let passes_alone = entry.work.base != *tip
            && clean.holds(&commands, &entry.work.commit, failure, &entry.work.base)?;
        Ok(if passes_alone {
            failure.finding(Gate::Integration, " together with the work that has landed meanwhile")
        } else {
            let circumstance = " in a clean checkout, which has none of the slot's ignored files";
            failure.finding(Gate::Checks, circumstance)
        })
    };
    failures.iter().map(blame).collect()
}

/// Makes the landed commits again on `onto`, as far as the first conflict. Those in the user's
/// `edit` are there already.
pub(super) fn rebuild(
    workshop: &Workshop,
    onto: &ObjectId,
    edit: Option<&BranchEdit>,
    landed: &[(QueueEntry, ObjectId)],
) -> Result<Event> {
    let repo = &workshop.repo;
    let mut commits = edit.map(|edit| edit.packets.clone()).unwrap_or_default();
    let mut top = edit.map_or(onto, |edit| &edit.tip).clone();
    for (entry, old) in landed.iter().skip(commits.len()) {
        top = if repo.parent(old)? == top {
            old.clone()
        } else {
            match stack(workshop, entry, &top)? {
                Ok(commit) => commit,
                Err(conflict) => return Ok(conflict),
            }
        };
        commits.push(Landing { packet: entry.number, commit: top.clone() });
    }
    if top != *onto {
        repo.keep(&workshop.refs.rebuilt(), &top, onto)?;
    }
    Ok(Event::Rebuilt { base: onto.clone(), commits })
}

/// The packet's commit on `parent`, or its rejection for a conflict or for its message.
fn stack(
    workshop: &Workshop,
    entry: &QueueEntry,
    parent: &ObjectId,
) -> Result<Result<ObjectId, Event>> {
    let Workshop { repo, refs, .. } = workshop;
    repo.despite_gc(|| {
        let stacked = commit_on(workshop, entry, parent)?;
        // Otherwise one ref on top of the whole stack is soon enough.
        if let Ok(commit) = &stacked
            && repo.has_met_gc()
        {
            repo.keep(&refs.candidate(), commit, parent)?;
        }
        Ok(stacked)
    })
}

fn commit_on(
    workshop: &Workshop,
    entry: &QueueEntry,
    parent: &ObjectId,
) -> Result<Result<ObjectId, Event>> {
    let replayed = workshop.repo.replay(&entry.work, parent)?;
    if !replayed.conflicts.is_empty() {
        let files = list_some(replayed.conflicts.iter().map(|path| code(path)), 10);
        let message = format!("Its changes conflict with newer commits in {files}.");
        let findings = vec![Finding::new(Gate::Integration, Severity::Critical, message)];
        return Ok(Err(Event::Rejected { packet: entry.number, findings, build: None }));
    }
    let message = match workshop.repo.message_of(&entry.work)? {
        Some(from_hooks) => from_hooks,
        None => commit::message(&workshop.settings.project, &entry.packet, &entry.account),
    };
    let mut message = Secrets::new(workshop, &entry.work.base).hide(&message);
    // An accepted `unchanged` has been through no gate.
    if entry.work.commit == entry.work.base
        && let Some(hooks) = Hooks::find(workshop, &entry.work.base)?
    {
        match hooks.fit_message(&entry.work, &message)? {
            Ok(accepted) => message = accepted,
            Err(refusal) => {
                let findings = vec![refusal.finding(&message)];
                return Ok(Err(Event::Rejected { packet: entry.number, findings, build: None }));
            }
        }
    }
    let message = commit::with_trailers(&message, &entry.packet);
    workshop.repo.commit_as_user(&replayed.tree, parent, &message).map(Ok)
}
