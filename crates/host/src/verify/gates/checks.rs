//! The gates that run the project's and the packet's commands: checks, lint and the test guard.

use dualloop_core::audit::{FileChange, rules};
use dualloop_core::check::{Assurance, CheckRecord, Verdict};
use dualloop_core::excerpt::excerpt;
use dualloop_core::finding::{Finding, Gate, Severity};
use dualloop_core::plan::Allowance;
use dualloop_core::report::Status;

use super::Audit;
use crate::error::Result;
use crate::locked;
use crate::verify::guard::Guard;
use crate::verify::suite::{Bench, Duty, already_failing};
use crate::verify::{Failure, Ran, Suite};

impl Audit<'_> {
    pub(super) fn run_checks(&mut self, claimed: &[String], texts: &[FileChange]) -> Result<()> {
        let workshop = self.workshop;
        let suite = Suite::of_project(workshop).with_visible(&self.progress.packet);
        let judged = suite.judge(self, workshop)?;
        self.findings.extend(judged.failures.iter().map(|f| f.finding(Gate::Checks, "")));
        self.checks = judged.checks;
        self.lint()?;
        self.run_claimed(claimed)?;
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
                self.findings.push(Failure { ran, news: None }.finding(Gate::Checks, ""));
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
                self.findings.push(Failure { ran, news: None }.finding(Gate::Checks, circumstance));
                break;
            }
        }
        Ok(())
    }

    /// A linter that fails without the work too is held only to its new complaints.
    fn lint(&mut self) -> Result<()> {
        let workshop = self.workshop;
        for command in &workshop.settings.project.lint {
            let ran = Bench::run(self, command)?;
            let before = match ran.passed() {
                true => None,
                false => locked(&workshop.clean).last_of(&[command], &self.work.base)?,
            };
            let evidence = match before.filter(|before| !before.passed()) {
                Some(before) => {
                    workshop.notice(already_failing(command));
                    let changed: Vec<_> = self.changes.iter().map(|c| c.path.name()).collect();
                    excerpt(
                        &rules::new_complaints(before.complaints(), ran.complaints(), &changed)
                            .join("\n"),
                    )
                }
                None if ran.passed() => String::new(),
                None => ran.transcript(),
            };
            if evidence.is_empty() {
                self.assurances.push(Assurance::Linted(command.clone()));
            } else {
                let message = format!("The project's lint objects: {}.", ran.account());
                self.findings.push(
                    Finding::new(Gate::Rules, Severity::Moderate, message)
                        .about([command])
                        .with_evidence(evidence),
                );
            }
        }
        Ok(())
    }

    fn guard_tests(&mut self, suite: &Suite, sound: &[Ran], texts: &[FileChange]) -> Result<()> {
        let (workshop, packet) = (self.workshop, &self.progress.packet);
        let all_passed = self.checks.iter().all(|check| check.verdict != Verdict::Failed);
        self.show("checking the tests");
        let guard = Guard { workshop, suite, work: &self.work, changes: &self.changes, texts };
        if !packet.allow.contains(&Allowance::TestChanges) {
            let guarded = guard.existing_tests(self.slot, sound)?;
            self.findings.extend(guarded.findings);
            self.assurances.extend(guarded.assurances);
        }
        if packet.prove && all_passed {
            let own = if packet.checks.is_empty() {
                &workshop.settings.project.checks
            } else {
                &packet.checks
            };
            match guard.prove(own)? {
                Ok(assurance) => self.assurances.push(assurance),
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
        let judged =
            locked(&workshop.clean).judge(workshop, &suite, &self.work.commit, &self.work.base)?;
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

    fn run(&mut self, command: &str) -> Result<Ran> {
        self.show(command);
        let ran = self.slot.run(command)?;
        self.outputs.entry(command.to_owned()).or_insert_with(|| ran.excerpt().to_owned());
        Ok(ran)
    }

    fn run_again(&mut self, command: &str) -> Result<Ran> {
        self.run(command)
    }

    fn excuse(&mut self, commands: &[&str], duty: Duty) -> Result<Option<Ran>> {
        locked(&self.workshop.clean).excuse(commands, duty, &self.work.base)
    }
}
