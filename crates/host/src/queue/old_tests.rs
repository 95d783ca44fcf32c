//! Runs the old tests once for all the landed packets that only added tests.

use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::Event;
use dualloop_core::run::queue::QueueEntry;
use dualloop_gates::blame::first_bad;
use dualloop_gates::test_side::Touch;
use dualloop_gates::{Change, Purpose, Report, Requirements, Stage, verify};

use super::QueueContext;
use crate::checks::Runner;
use crate::sys::error::Result;

type Landed = (QueueEntry, ObjectId);

/// Whether the work changes existing tests or has an allowance. The tests before it then say
/// nothing about the code after it.
pub(super) fn may_alter_tests(queue: &QueueContext, entry: &QueueEntry) -> Result<bool> {
    if !entry.packet.allow.is_empty() {
        return Ok(true);
    }
    let suite = queue.project_suite().requiring(&entry.packet.checks);
    let change = Change::new(&entry.work.base, &entry.work.commit);
    let diff = change.diff(&mut Runner::for_packet(queue.checks, &entry.packet))?;
    Ok(Touch::of(diff, &Vec::from_iter(suite.commands())) == Touch::Alters)
}

/// Returns the rejection of the first packet with which the old tests fail. The user has rewritten
/// the commits of the first `edited` packets.
pub(super) fn find_culprit(
    queue: &QueueContext,
    landed: &[Landed],
    edited: usize,
) -> Result<Option<Event>> {
    if !landed.iter().any(|(entry, _)| entry.owes_old_tests) {
        return Ok(None);
    }
    let (edited, mut rest) = landed.split_at(edited.min(landed.len()));
    for (entry, _) in edited.iter().filter(|(entry, _)| entry.owes_old_tests) {
        let report = run(queue, entry, &entry.work.base, &entry.work.commit)?;
        if let Some(rejection) = rejection(entry, report) {
            return Ok(Some(rejection));
        }
    }
    while !rest.is_empty() {
        let mut length = 0;
        while let Some((entry, _)) = rest.get(length)
            && (entry.owes_old_tests && entry.packet.allow.is_empty()
                || !may_alter_tests(queue, entry)?)
        {
            length += 1;
        }
        let (segment, later) = rest.split_at(length.max(1));
        if let Some(rejection) = in_segment(queue, segment)? {
            return Ok(Some(rejection));
        }
        rest = later;
    }
    Ok(None)
}

/// Runs the tests from before these packets on the code after them, and bisects a failure.
fn in_segment(queue: &QueueContext, segment: &[Landed]) -> Result<Option<Event>> {
    let Some(first) = segment.iter().position(|(entry, _)| entry.owes_old_tests) else {
        return Ok(None);
    };
    let (base, suspects) = (queue.project.repo.parent(&segment[0].1)?, &segment[first..]);
    let at = |position: usize| -> Result<_> {
        let (entry, commit) = &suspects[position];
        Ok(rejection(entry, run(queue, entry, &base, commit)?))
    };
    let Some(mut earliest) = at(suspects.len() - 1)? else { return Ok(None) };
    first_bad(suspects.len(), |position| {
        at(position).map(|found| found.map(|it| earliest = it).is_none())
    })?;
    Ok(Some(earliest))
}

fn run(
    queue: &QueueContext,
    entry: &QueueEntry,
    base: &ObjectId,
    commit: &ObjectId,
) -> Result<Report> {
    let requirements = Requirements {
        stages: &[Stage::Checks, Stage::Tests],
        allow: entry.packet.allow.clone(),
        ..Requirements::of_suite(queue.project_suite(), Purpose::Landing)
    };
    verify(
        &Change::new(base, commit),
        &requirements,
        &mut Runner::new(queue.checks, "the old tests"),
    )
}

fn rejection(entry: &QueueEntry, report: Report) -> Option<Event> {
    let build = report.proof().err()?;
    Some(Event::Rejected { packet: entry.number, findings: report.findings, build: Some(build) })
}
