//! Checks the run's branch as a whole: once before any work, and again with all of it.

use std::sync::Arc;

use dualloop_core::base::check::{Build, Verified};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::ObjectId;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Contents, Event};
use dualloop_core::run::queue::QueueEntry;
use dualloop_gates::{Change, Purpose, Requirements, blame, remember_passes, verify};

use super::QueueContext;
use crate::checks::Runner;
use crate::sys::error::{Error, Result};

/// Runs the project's checks on the base, without the run's work.
pub(super) fn baseline(queue: &QueueContext, base: &ObjectId) -> Result<Event> {
    // Keep a ref to the base: the user may amend or reset it away while workers build on it.
    queue.project.repo.keep(&queue.run.refs.candidate(), base, base)?;
    let requirements = Requirements::of_project(&queue.project.settings, Purpose::Merge);
    let (checks, broken) =
        dualloop_gates::baseline(base, &requirements, &mut Runner::new(queue.checks))?;
    Ok(Event::Baselined { build: Build { commit: base.clone(), checks }, broken })
}

/// Runs every packet's checks at the tip. If one fails, finds the commit that broke it.
pub(super) fn recheck(
    queue: &QueueContext,
    base: &ObjectId,
    tip: &ObjectId,
    landed: &[(QueueEntry, ObjectId)],
    merged: &[Arc<Packet>],
) -> Result<Event> {
    let suite = queue.suite_after(merged);
    let suite =
        landed.iter().fold(suite, |suite, (entry, _)| suite.requiring(entry.packet.all_checks()));
    let runner = &mut Runner::new(queue.checks);
    for (entry, _) in landed {
        // Reuse the recorded passes of its checks, which may be from an earlier session.
        if let Some(build) = entry.verified.as_deref().map(Verified::build) {
            let own = build.checks.iter().filter(|c| entry.packet.checks.contains(&c.command));
            remember_passes(runner, &suite, own, &build.commit);
        }
    }
    let requirements = Requirements::of_suite(suite, Purpose::Merge);
    let report = verify(&Change::new(base, tip), &requirements, runner)?;
    let build = match report.proof() {
        Ok(verified) => {
            return Ok(Event::CandidateVerified {
                contents: Contents::Branch,
                verified,
                update: None,
            });
        }
        Err(build) => build,
    };
    let failure = report.failures.first().ok_or_else(|| Error::Bug("The last check".into()))?;
    let no_suspect = || {
        Error::Repository(format!(
            "The run's branch has only your own commits, and {}, so nothing was merged. Fix it \
             there, and then `dualloop resume`.\n{}",
            failure.output.describe(),
            failure.output.transcript()
        ))
    };
    let command = &failure.output.command;

    // A packet's own check need not pass before its commit.
    let owner =
        landed.iter().position(|(entry, _)| entry.packet.all_checks().any(|it| it == command));
    let suspects = &landed[owner.unwrap_or(0)..];
    let commits: Vec<_> = suspects.iter().map(|(_, commit)| commit).collect();
    let position = blame::bisect(failure, &requirements.suite, base, &commits, runner)?
        .ok_or_else(no_suspect)?;
    let (culprit, _) = &suspects[position];
    let circumstance = match suspects.first().filter(|_| owner.is_some() && position > 0) {
        Some((other, _)) => {
            format!(", a check of `{}` that passed before this work", other.packet.id)
        }
        None => " together with the other work on the branch".to_owned(),
    };
    let findings = vec![failure.finding(Gate::Integration, &circumstance)];
    Ok(Event::Rejected { packet: culprit.number, findings, build: Some(build) })
}
