//! Checks a candidate in a clean checkout, and lands it when its turn comes.

use std::collections::BTreeMap;

use dualloop_core::base::check::{Build, GateNote};
use dualloop_core::base::finding::{Finding, Gate};
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{Event, Landing};
use dualloop_core::run::queue::{Batch, CheckMode, QueueEntry};
use dualloop_core::run::state::Attempt;
use dualloop_core::text::list_some;
use dualloop_gates::{Change, Purpose, Report, Requirements, Retry, Stage, blame, verify};

use super::tick::PendingTick;
use super::{QueueContext, publish};
use crate::checks::secrets::Secrets;
use crate::checks::{Runner, Turn};
use crate::git::RefEdit;
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// One candidate's check. `attempts` are those that made its packets' work.
pub(crate) struct CandidateCheck<'a> {
    pub(crate) queue: QueueContext<'a>,
    pub(crate) batch: &'a Batch,
    pub(crate) attempts: &'a [Attempt],
    pub(crate) turn: &'a Turn,
}

impl CandidateCheck<'_> {
    pub(crate) fn run(&self) -> Result<Vec<Event>> {
        let (Self { queue, batch, .. }, first) = (self, self.first()?);
        if batch.mode != CheckMode::Examine {
            return self.judge();
        }
        // The ref of the stack has moved on without it.
        let name = queue.run.refs.examined(first.number);
        queue.project.repo.keep(&name, batch.top(), &batch.parent)?;
        let events = self.judge();
        // A leftover ref does no harm.
        _ = queue.project.repo.edit_refs([RefEdit::Delete(name)]);
        events
    }

    fn entries(&self) -> impl Iterator<Item = &QueueEntry> {
        self.batch.entries.iter().map(|(entry, _)| entry)
    }

    fn first(&self) -> Result<&QueueEntry> {
        self.entries().next().ok_or_else(|| Error::Bug("An empty candidate".into()))
    }

    fn judge(&self) -> Result<Vec<Event>> {
        let (Self { queue, batch, turn, .. }, first) = (self, self.first()?);
        let (commit, requirements) = (self.commit_to_check()?, self.requirements()?);
        let purpose = list_some(self.entries().map(|entry| &entry.packet.id), 3);
        let runner = Runner::new(queue.checks, &purpose).on(&first.packet.on);
        let runner = &mut runner.for_candidate(turn, &commit)?;
        let report = verify(&Change::new(&batch.parent, &commit), &requirements, runner);
        // Even an error may be due to a candidate ahead, which then takes this one with it.
        let (position, report) = (runner.await_turn()?, report?);

        let verified = match report.proof() {
            Ok(_) if batch.mode == CheckMode::Examine => {
                return Ok(vec![Event::Cleared { packet: first.number }]);
            }
            Ok(verified) => verified,
            Err(build) => return self.refuse(&report, build, &requirements, runner),
        };
        runner.accept()?;
        let mut events = self.record(&report);
        if let Some(branch) = position.filter(|_| queue.run.rules.publishes) {
            events.extend(publish::publish(
                queue,
                &branch.name,
                branch.seen.as_ref(),
                batch.top(),
            )?);
        }
        let landing = |(entry, commit): &(QueueEntry, ObjectId)| Landing {
            packet: entry.number,
            commit: commit.clone(),
        };
        events
            .push(Event::Landed { commits: batch.entries.iter().map(landing).collect(), verified });
        Ok(events)
    }

    /// Its top, or the tick on that, so that the merge need not run the checks again.
    fn commit_to_check(&self) -> Result<ObjectId> {
        let Batch { ticks, mode, .. } = self.batch;
        let tick = match ticks.as_ref().filter(|_| *mode == CheckMode::FailFast) {
            Some(ticks) => {
                PendingTick { ticks, merged: &[] }.on_top_of(&self.queue, self.batch.top())?
            }
            None => None,
        };
        Ok(tick.map_or_else(|| self.batch.top().clone(), |(commit, _)| commit))
    }

    fn requirements(&self) -> Result<Requirements> {
        let (Batch { mode, is_last, .. }, first) = (self.batch, self.first()?);
        let suite = self.queue.project_suite();
        let suite = self.entries().fold(suite, |suite, it| suite.requiring(it.packet.all_checks()));
        // The last is checked as for the merge, so that those checks need not run twice.
        let purpose = if *is_last { Purpose::LastLanding } else { Purpose::Landing };
        Ok(Requirements {
            stages: match self.entries().any(|entry| entry.is_unchecked) {
                true => &[Stage::Checks, Stage::Tests, Stage::Evidence],
                false => &[Stage::Checks],
            },
            retry: match mode {
                CheckMode::FailFast => Retry::Never,
                CheckMode::Examine => Retry::Only,
                CheckMode::InPlace => Retry::Once,
            },
            postpones_old_tests: true,
            allow: first.packet.allow.clone(),
            ..Requirements::of_suite(suite, purpose)
        })
    }

    fn refuse(
        &self,
        report: &Report,
        build: Build,
        requirements: &Requirements,
        runner: &mut Runner,
    ) -> Result<Vec<Event>> {
        let Batch { parent, entries, mode, .. } = self.batch;
        let needs_examination = *mode == CheckMode::FailFast && !report.failures.is_empty();
        let ([(QueueEntry { number, work, is_unchecked, .. }, _)], false) =
            (&entries[..], needs_examination)
        else {
            let packets = self.entries().map(|entry| entry.number).collect();
            return Ok(vec![Event::BatchFailed { packets, build }]);
        };
        let alone = Change::new(&work.base, &work.commit);
        let blame = |failure| {
            blame::landing(failure, &requirements.suite, &alone, parent, !is_unchecked, runner)
        };
        let mut findings: Vec<Finding> =
            report.failures.iter().map(blame).collect::<Result<_>>()?;
        findings.extend(report.findings.iter().filter(|it| it.gate != Gate::Checks).cloned());
        let mut events = self.record(report);
        events.push(Event::Rejected { packet: *number, findings, build: Some(build) });
        Ok(events)
    }

    /// Records the checks of the packets for which this was their first run.
    fn record(&self, report: &Report) -> Vec<Event> {
        let (project, others) = (&self.queue.project.settings.project, self.attempts.len() - 1);
        let mut events = Vec::new();
        for (entry, attempt) in self.entries().zip(self.attempts).filter(|(it, _)| it.is_unchecked)
        {
            let is_own = |check: &str| entry.packet.checks.iter().any(|it| it == check);
            let applies =
                |check: &str| is_own(check) || project.checks.iter().any(|it| it == check);
            // What the project's tests gain in a batch is not known to be this packet's.
            let is_its = |note: &&GateNote| match note.check() {
                Some(check) if note.is_gain() && others > 0 => is_own(check),
                Some(check) => applies(check),
                None => true,
            };
            let mut notes: Vec<_> = report.notes.iter().filter(is_its).cloned().collect();
            let is_shared = others > 0
                && report
                    .notes
                    .iter()
                    .any(|it| it.check().is_some_and(|it| !is_own(it) && applies(it)));
            notes.extend(is_shared.then_some(GateNote::Batched(others)));
            let checks = report.checks.iter().filter(|it| others == 0 || applies(&it.command));
            self.store_outputs(entry, attempt, report.outputs.iter().filter(|(it, _)| applies(it)));
            events.push(Event::Checked {
                packet: entry.number,
                checks: checks.cloned().collect(),
                notes,
            });
        }
        events
    }

    /// Adds to what commands have printed in the attempt's slot. The file is only for display, so a
    /// failure to write it does not fail the work.
    fn store_outputs<'a>(
        &self,
        entry: &QueueEntry,
        attempt: &Attempt,
        new: impl Iterator<Item = (&'a String, &'a String)>,
    ) {
        let QueueContext { project, run, checks } = self.queue;
        let file = project.layout.check_output(&run.id, entry.number, attempt);
        let old = std::fs::read(&file).unwrap_or_default();
        let mut outputs: BTreeMap<String, String> =
            serde_json::from_slice(&old).unwrap_or_default();
        outputs.extend(new.map(|(command, output)| (command.clone(), output.clone())));
        if outputs.values().any(|output| !output.is_empty()) {
            Secrets::new(checks, &entry.work.base).hide_within(&mut outputs);
            _ = files::replace_json(&file, &outputs);
        }
    }
}
