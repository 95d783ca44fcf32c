//! Checks of the branch as a whole: before any work, and with all of it.

use std::sync::Arc;

use dualloop_core::base::check::{Build, Verified};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::ObjectId;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::Event;

use super::QueueEntry;
use crate::checks::verify::Suite;
use crate::checks::workshop::Workshop;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// Learns what the project's checks do without the run's work.
pub(super) fn baseline(workshop: &Workshop, base: &ObjectId) -> Result<Event> {
    // The user may amend or reset it away while workers stand on it.
    workshop.repo.keep(&workshop.refs.candidate(), base, base)?;
    let (checks, broken) = locked(&workshop.clean).baseline(workshop, base)?;
    Ok(Event::Baselined { build: Build { commit: base.clone(), checks }, broken })
}

/// Runs every packet's checks at the tip. If one fails, finds the commit that broke it.
pub(super) fn recheck(
    workshop: &Workshop,
    base: &ObjectId,
    tip: &ObjectId,
    landed: &[(QueueEntry, ObjectId)],
    merged: &[Arc<Packet>],
) -> Result<Event> {
    let suite = Suite::after_merged(workshop, merged);
    let suite = landed.iter().fold(suite, |suite, (entry, _)| suite.with(&entry.packet));
    let mut clean = locked(&workshop.clean);
    for (entry, _) in landed {
        // An earlier session may be the one that saw its checks pass.
        if let Some(build) = entry.verified.as_deref().map(Verified::build) {
            let own = build.checks.iter().filter(|c| entry.packet.checks.contains(&c.command));
            clean.note_passes(&suite, own, &build.commit);
        }
    }
    let judged = clean.judge(workshop, &suite, tip, base)?;
    let build = match (Build { commit: tip.clone(), checks: judged.checks }).verify() {
        Ok(verified) => return Ok(Event::Rechecked { verified }),
        Err(build) => build,
    };
    let failure = judged.failures.first().ok_or_else(|| Error::Bug("The last check".into()))?;
    let no_suspect = || {
        Error::Repository(format!(
            "The run's branch has only your own commits, and {}, so nothing was merged. Fix it \
             there, and then `dualloop resume`.\n{}",
            failure.ran.account(),
            failure.ran.transcript()
        ))
    };
    let command = &failure.ran.command;

    // A packet's own check need not pass before its commit.
    let owns =
        |packet: &Packet| packet.checks.contains(command) || packet.hidden_checks.contains(command);
    let owner = landed.iter().position(|(entry, _)| owns(&entry.packet));
    let commands = suite.leading_to(command);
    let (mut low, mut high) = (owner.unwrap_or(0), landed.len().saturating_sub(1));
    while low < high {
        let middle = low.midpoint(high);
        if clean.holds(&commands, &landed[middle].1, failure, base)? {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    let (culprit, _) = landed.get(high).ok_or_else(no_suspect)?;
    let circumstance = match owner.filter(|&at| at != high).and_then(|at| landed.get(at)) {
        Some((other, _)) => {
            format!(", a check of `{}` that passed before this work", other.packet.id)
        }
        None => " together with the other work on the branch".to_owned(),
    };
    let findings = vec![failure.finding(Gate::Integration, &circumstance)];
    Ok(Event::Rejected { packet: culprit.number, findings, build: Some(build) })
}
