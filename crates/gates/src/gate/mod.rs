//! The gates, and [`verify`], which runs them. Each gate is one file, listed in [`gates`].

mod checks;
mod claimed;
mod evidence;
mod lint;
mod mixed;
mod old_tests;
mod prove;
mod rules;
mod secrets;
mod size;
mod snapshots;
mod special_cases;
pub mod stubs;
mod suppressions;
mod weakened;

use std::collections::BTreeMap;

use dualloop_core::base::check::{Build, CheckRecord, GateNote, TestChanges, Verified};
use dualloop_core::base::finding::Finding;
use dualloop_core::base::id::ObjectId;

use crate::change::{Change, Diff, Repository};
use crate::cheats::silencing;
use crate::check::{Check, CommandOutput, Failure, Freshness};
use crate::clean::CleanCheckout;
use crate::requirements::{Requirements, Retry, Stage};
use crate::runner::{CheckRunner, Place};

type GateFn<R> = fn(&mut Context<R>) -> GateResult<R>;
type GateResult<R, T = ()> = Result<T, <R as Repository>::Error>;

/// Every gate, in the order in which they run.
fn gates<R: CheckRunner>() -> Vec<(Stage, GateFn<R>)> {
    vec![
        (Stage::Checks, checks::run),
        (Stage::Lint, lint::run),
        (Stage::Lint, claimed::run),
        (Stage::Tests, |context| context.runner.checks_ended()),
        (Stage::Tests, old_tests::run),
        (Stage::Evidence, prove::run),
        (Stage::Evidence, suppressions::run),
        (Stage::Evidence, evidence::run),
        (Stage::Diff, stubs::run),
        (Stage::Diff, special_cases::run),
        (Stage::Diff, weakened::run),
        (Stage::Diff, snapshots::run),
        (Stage::Diff, rules::run),
        (Stage::Diff, size::run),
        (Stage::Diff, secrets::run),
    ]
}

/// Runs the required gates on the change. A fault in the change is a finding in the report. An
/// error means that the change could not be verified.
pub fn verify<R: CheckRunner>(
    change: &Change,
    requirements: &Requirements,
    runner: &mut R,
) -> Result<Report, R::Error> {
    let report = Report {
        commit: change.commit.clone(),
        required: requirements.suite.commands().map(Into::into).collect(),
        findings: Vec::new(),
        checks: Vec::new(),
        notes: Vec::new(),
        failures: Vec::new(),
        outputs: BTreeMap::new(),
        tests: TestChanges::default(),
    };
    let mut context =
        Context { change, requirements, runner, report, accepted: Vec::new(), linted: Vec::new() };
    for (stage, gate) in gates() {
        let has_ended = requirements.retry == Retry::Never && !context.report.failures.is_empty();
        if requirements.stages.contains(&stage) && !has_ended {
            gate(&mut context)?;
        }
    }
    Ok(context.report)
}

/// Whether the change adds a suppression, so that checks and linters must be run without it too.
pub fn adds_suppression(diff: &Diff) -> bool {
    !silencing::take_back(&diff.texts).lines.is_empty()
}

/// What the gates found.
#[derive(Debug)]
pub struct Report {
    commit: ObjectId,
    /// The commands of the suite.
    required: Vec<String>,
    pub findings: Vec<Finding>,
    pub checks: Vec<CheckRecord>,
    pub notes: Vec<GateNote>,
    /// The suite's checks that count against the change. Each has a finding too.
    pub failures: Vec<Failure>,
    /// An excerpt of what each of the suite's checks printed.
    pub outputs: BTreeMap<String, String>,
    pub tests: TestChanges,
}

impl Report {
    /// Returns the proof that the commit may land, or else the build that failed verification.
    pub fn proof(&self) -> Result<Verified, Build> {
        let build = Build { commit: self.commit.clone(), checks: self.checks.clone() };
        if self.findings.iter().any(Finding::rejects) {
            return Err(build);
        }
        Verified::new(self.required.iter().map(String::as_str), build)
    }
}

/// What a gate is given: the inputs of [`verify`], and the report so far.
struct Context<'a, R> {
    change: &'a Change,
    requirements: &'a Requirements,
    runner: &'a mut R,
    report: Report,
    /// The results of the checks that passed, or that failed only as they do on the base.
    accepted: Vec<CommandOutput>,
    /// The results of the linters that had no new complaint.
    linted: Vec<CommandOutput>,
}

impl<'a, R: CheckRunner> Context<'a, R> {
    fn diff(&mut self) -> GateResult<R, &'a Diff> {
        self.change.diff(self.runner)
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.report.findings.extend(findings);
    }

    fn clean(&mut self) -> CleanCheckout<'_, R> {
        CleanCheckout(self.runner)
    }

    fn place(&self) -> Place {
        self.requirements.purpose.place()
    }

    /// Prepares the checkout in which the gates run. Returns the output of `setup` if it failed.
    fn prepare(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> GateResult<R, Option<CommandOutput>> {
        match self.place() {
            Place::Slot => self.runner.prepare(Place::Slot, commit, freshness),
            Place::Clean => self.clean().prepare(commit, freshness),
        }
    }

    /// Removes what the checks have left, and runs `setup` on the change's own tree. Returns the
    /// output of `setup` if the change makes it fail.
    fn prepare_from_scratch(&mut self) -> GateResult<R, Option<CommandOutput>> {
        let Change { base, commit, .. } = self.change;
        let failure = self.prepare(commit, Freshness::Cold)?;
        failure.map(|failure| self.clean().require_set_up(base).map(|()| failure)).transpose()
    }

    fn has_set_up(&mut self) -> GateResult<R, bool> {
        self.runner.has_set_up(self.place(), &self.change.commit)
    }

    /// Runs a check at that commit. In a slot, the caller must have prepared the commit.
    fn run_at(&mut self, commit: &ObjectId, check: &Check) -> GateResult<R, CommandOutput> {
        match self.place() {
            Place::Slot => self.runner.run(Place::Slot, &check.command),
            // A run on the base may have moved the checkout.
            Place::Clean => match self.clean().ensure_prepared(commit, Freshness::Warm)? {
                Some(set_up) => Ok(set_up),
                None => self.clean().run(commit, check),
            },
        }
    }

    fn run(&mut self, check: &Check) -> GateResult<R, CommandOutput> {
        self.run_at(&self.change.commit, check)
    }
}
