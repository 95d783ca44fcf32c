//! Verifies an attempt: in its slot, and again on this machine if that slot is a node's.
//!
//! What a node reports can cost a packet one correction. It never lets work land, and never fails a
//! packet.

mod by_products;
mod cleanup;
mod deferral;
mod pass;
mod slot_paths;

use dualloop_core::base::check::GateNote;
use dualloop_core::base::finding::{Finding, Gate};
use dualloop_core::run::event::{Event, Work, WorkerResult};
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_gates::check::Suite;
use dualloop_gates::reports::may_run_tests;

use self::pass::PassResult;
use super::AttemptContext;
use crate::checkout::Checkout;
use crate::checks::slot::Slot;
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// Cleans up and verifies what a worker left.
pub(crate) fn verify(
    context: &AttemptContext,
    progress: &PacketProgress,
    attempt: &Attempt,
    worker_result: &WorkerResult,
) -> Result<Event> {
    let gates = |slot: &mut dyn Slot| pass::run(context, progress, attempt, worker_result, slot);
    let gates_here = |slot: &mut Checkout| {
        slot.purpose = progress.packet.id.to_string();
        gates(slot)
    };
    let result = if attempt.dispatch.node.is_none() {
        gates_here(&mut locked(&context.checks.slots.slot(attempt.dispatch.slot)))?
    } else {
        let is_cancelled = || context.checks.config.cancel_slots.is_cancelled();
        let show = |doing: &str, usage| context.run.reporter.show(progress.number, doing, usage);
        let slot = context.remote_slot(&attempt.dispatch, &is_cancelled, &show);
        match slot.and_then(|mut slot| gates(&mut slot)) {
            Ok(first) if is_conclusive(&first, context, progress) => first,
            Ok(_) | Err(Error::Node(_)) if is_cancelled() => return Err(Error::Cancelled),
            Ok(_) | Err(Error::Node(_)) => {
                show("waiting to be checked here", Default::default());
                let spare = context.checks.slots.spare_slot();
                let spare = &mut *locked(&spare);
                spare.clear_previous_work()?;
                gates_here(spare)?
            }
            Err(error) => return Err(error),
        }
    };
    let PassResult { work, findings, declared, checks, mut notes, is_unchecked, .. } = result;
    if crate::sandbox::level(context.project.settings.sandbox.mode).is_none() {
        notes.push(GateNote::NoSandbox);
    }
    let changes = context.project.repo.changes(&work.base, &work.commit)?;
    let repeats = was_rejected_before(&context.project.repo, progress, &work)?;
    Ok(Event::GatesRan {
        packet: progress.number,
        changed: changes.iter().map(|change| change.path.name()).collect(),
        work,
        findings,
        declared,
        checks,
        notes,
        repeats,
        is_unchecked,
    })
}

/// Whether the gates need not run again here, after they ran with a node's help.
fn is_conclusive(first: &PassResult, context: &AttemptContext, progress: &PacketProgress) -> bool {
    let project = &context.project.settings.project;
    let mut rejections = first.findings.iter().filter(|finding| finding.rejects()).peekable();
    if rejections.peek().is_some() {
        let depends_on_node = |f: &Finding| {
            matches!(f.gate, Gate::Checks | Gate::Tests | Gate::Rules | Gate::Suppressions)
        };
        let can_spare_an_attempt =
            context.project.settings.attempts > 1 && progress.spent().next().is_none();
        return can_spare_an_attempt || !rejections.all(depends_on_node);
    }
    // A clean checkout runs the checks in any case, but none of the rest. Hooks, and the
    // gates that read the work, never ran on the node.
    let suite = Suite::of_project(project).requiring(&progress.packet.checks);
    project.lint.is_empty()
        && project.fix.is_empty()
        && !first.may_hold_by_products
        && !context.run.rules.follows_skill
        && !progress.packet.prove
        && (first.is_unchecked || !suite.commands().any(may_run_tests))
}

fn was_rejected_before(repo: &Repo, progress: &PacketProgress, work: &Work) -> Result<bool> {
    let latest = progress.latest().map(|attempt| attempt.number);
    let earlier = progress.spent().filter(|attempt| Some(attempt.number) != latest);
    // Work that a hook rejected is no repeat if its message differs, since a `commit-msg` hook may
    // accept the new one.
    let message_of = |attempt: &Attempt| {
        attempt
            .worker_result
            .as_ref()
            .map(|it| (it.report.subject.clone(), it.report.summary.clone()))
    };
    let message = progress.latest().and_then(message_of);
    let by_hooks = |attempt: &Attempt| attempt.findings.iter().any(|it| it.gate == Gate::Hooks);
    let earlier = earlier.filter(|attempt| !by_hooks(attempt) || message_of(attempt) == message);
    for rejected in earlier.filter_map(|attempt| attempt.checked_work.as_ref()) {
        if repo.has(rejected.commit.as_str())?
            && repo.changes(&rejected.commit, &work.commit)?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
