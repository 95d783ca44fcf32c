//! The gates that run the project's and the packet's commands: checks, lint and the test guard.

use std::collections::BTreeSet;

use dualloop_core::base::check::{CheckRecord, GateNote, Verdict};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::result::Status;
use dualloop_core::text::excerpt::excerpt;
use dualloop_core::text::quoted;
use dualloop_gates::gate::{FileChange, rules};
use dualloop_gates::reports::{CUT, newly_failing};

use super::Audit;
use crate::checks::verify::base::Excuse;
use crate::checks::verify::guard::Guard;
use crate::checks::verify::judge::Bench;
use crate::checks::verify::suite::Check;
use crate::checks::verify::{CommandOutput, Failure, Judged, Suite};
use crate::sys::error::Result;
use crate::sys::sync::locked;

impl Audit<'_> {
    pub(super) fn run_checks(&mut self, claimed: &[String], texts: &[FileChange]) -> Result<()> {
        let workshop = self.workshop;
        self.refuse_paths_into_slots(texts)?;
        let suite = Suite::of_project(workshop).with_visible(&self.progress.packet);
        let judged = suite.judge(self, workshop)?;
        self.findings.extend(judged.failures.iter().map(|f| f.finding(Gate::Checks, "")));
        self.checks = judged.checks;
        self.lint()?;
        self.run_claimed(claimed)?;
        self.note_by_products()?;
        self.guard_tests(&suite, &judged.sound, texts)
    }

    /// A task's own checks may ask for the very change that it has not made.
    pub(super) fn check_unchanged(&mut self, status: Status) -> Result<()> {
        let checks = &self.progress.packet.checks;
        if checks.is_empty() || status == Status::NothingNew || !self.prepare()? {
            return Ok(());
        }
        for command in checks {
            let ran = Bench::run(self, command)?;
            if !ran.passed() {
                self.findings.push(Failure::of(ran).finding(Gate::Checks, ""));
            }
        }
        Ok(())
    }

    /// These are the worker's own commands, so they never run in the clean checkout.
    fn run_claimed(&mut self, claimed: &[String]) -> Result<()> {
        let lint = &self.workshop.settings.project.lint;
        for command in claimed {
            if lint.contains(command) || self.checks.iter().any(|check| check.command == *command) {
                continue;
            }
            let ran = Bench::run(self, command)?;
            let verdict = if ran.passed() { Verdict::Passed } else { Verdict::Failed };
            self.checks.push(CheckRecord { command: command.clone(), verdict });
            if !ran.passed() {
                let circumstance = ", though the worker said that it passes";
                self.findings.push(Failure::of(ran).finding(Gate::Checks, circumstance));
                break;
            }
        }
        Ok(())
    }

    fn lint(&mut self) -> Result<()> {
        for command in &self.workshop.settings.project.lint {
            let mut ran = Bench::run(self, command)?;
            let mut objection = self.objection(&ran)?;
            // It may complain of code that `setup` generated from the old sources.
            if objection.is_some() && !self.is_set_up()? && self.start_again()?.is_none() {
                ran = Bench::run(self, command)?;
                objection = self.objection(&ran)?;
            }
            match objection {
                Some(evidence) => self.findings.push(
                    Finding::new(
                        Gate::Rules,
                        Severity::Moderate,
                        format!("The project's lint objects: {}.", ran.account()),
                    )
                    .about([command])
                    .with_evidence(evidence),
                ),
                None if !ran.passed() && ran.complaints().trim().is_empty() => {
                    self.notes.push(GateNote::LintUnread(command.clone()));
                }
                None => self.notes.push(GateNote::Linted(command.clone())),
            }
        }
        Ok(())
    }

    /// What a linter holds against the work. One that fails on the base too is held only to its new
    /// complaints, if all of them can be read.
    fn objection(&self, ran: &CommandOutput) -> Result<Option<String>> {
        if ran.passed() {
            return Ok(None);
        }
        let before = locked(&self.workshop.clean).lint_on_base(&ran.command, &self.work.base)?;
        if before.passed() || !ran.has_verdict() || ran.complaints().contains(CUT) {
            return Ok(Some(ran.transcript()));
        }
        self.workshop.notice(format!(
            "{} already fails without this run's work, so only new complaints count.",
            quoted(&ran.command)
        ));
        let changed: Vec<_> = self.changes.iter().map(|c| c.path.name()).collect();
        let news =
            rules::new_complaints(before.complaints(), ran.complaints(), &changed).join("\n");
        // A test suite may be a `lint`, to be held to this rule.
        let failing =
            before.tests().zip(ran.tests()).and_then(|(was, now)| newly_failing(was, Some(now)));
        Ok((!news.is_empty()).then(|| excerpt(&news)).or(failing))
    }

    fn guard_tests(
        &mut self,
        suite: &Suite,
        sound: &[CommandOutput],
        texts: &[FileChange],
    ) -> Result<()> {
        let (workshop, packet) = (self.workshop, &self.progress.packet);
        let all_passed = self.checks.iter().all(|check| check.verdict != Verdict::Failed);
        self.show("checking the tests");
        let guard = Guard { workshop, suite, work: &self.work, changes: &self.changes, texts };
        if !packet.allow.contains(&Allowance::TestChanges) {
            let guarded = guard.existing_tests(self.slot, sound)?;
            self.findings.extend(guarded.findings);
            self.notes.extend(guarded.notes);
        }
        if packet.prove && all_passed {
            let own = if packet.checks.is_empty() {
                &workshop.settings.project.checks
            } else {
                &packet.checks
            };
            match guard.prove(own, sound)? {
                Ok(note) => self.notes.push(note),
                Err(finding) => self.findings.push(finding),
            }
        }
        Ok(())
    }

    /// Last, and only for work with no other fault: each verdict tells the worker a little.
    pub(super) fn hidden_checks(&mut self) -> Result<()> {
        let (workshop, packet) = (self.workshop, &self.progress.packet);
        if packet.hidden_checks.is_empty() || self.findings.iter().any(Finding::rejects) {
            return Ok(());
        }
        self.show("running the hidden checks");
        let suite = Suite::of_project(workshop).with(packet);
        let judged = locked(&workshop.clean).try_out(
            workshop,
            &suite,
            &self.work.commit,
            &self.work.base,
        )?;
        let finding = |failure: &Failure| failure.finding(Gate::Checks, " in a clean checkout");
        self.findings.extend(judged.failures.iter().map(finding));
        self.checks.extend(
            judged.checks.into_iter().filter(|c| packet.hidden_checks.contains(&c.command)),
        );
        Ok(())
    }
}

impl Bench for Audit<'_> {
    const SECOND_OPINION: bool = false;

    fn run(&mut self, command: &str) -> Result<CommandOutput> {
        self.show(command);
        let ran = self.slot.run(command)?;
        self.outputs.entry(command.to_owned()).or_insert_with(|| ran.excerpt().to_owned());
        Ok(ran)
    }

    fn is_set_up(&self) -> Result<bool> {
        self.slot.has_set_up(&self.work.commit)
    }

    fn start_again(&mut self) -> Result<Option<Judged>> {
        self.show("preparing the checks again");
        let failure = self.slot.prepare_again(&self.work.commit)?;
        let blame = |failure| locked(&self.workshop.clean).blame_set_up(failure, &self.work.base);
        failure.map(blame).transpose()
    }

    fn known_excuse(&mut self, suite: &Suite, check: &Check) -> Result<Excuse> {
        locked(&self.workshop.clean).known_excuse(suite, check, &self.work.base)
    }

    fn excuse(&mut self, suite: &Suite, check: &Check, failed: &CommandOutput) -> Result<Excuse> {
        locked(&self.workshop.clean).excuse(self.workshop, suite, check, failed, &self.work.base)
    }

    fn rewritten_before(&mut self, commands: &[&str]) -> Result<BTreeSet<RepoPath>> {
        Ok(locked(&self.workshop.clean).outcome_at(commands, &self.work.base)?.rewritten)
    }
}
