//! The part of the `tests` gate that runs commands: the same tests must run, and the old tests must
//! pass on the new code.

use dualloop_core::base::check::GateNote;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::plan::Allowance;
use dualloop_core::text::{code, list_some, quoted};

use super::mixed::{Mix, Mixed};
use super::{Context, GateResult};
use crate::change::{FileChange, Version};
use crate::check::{Check, CommandOutput, Freshness};
use crate::reports::{self, TestRun};
use crate::requirements::Requirements;
use crate::runner::CheckRunner;
use crate::test_side::{self, Additions, Renames, Touch};

/// One check, and its results on the base and on the change.
struct Compared {
    check: Check,
    before: CommandOutput,
    after: CommandOutput,
}

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let may_change = context.requirements.allows(Allowance::TestChanges);
    let (base, suite) = (&context.change.base, &context.requirements.suite);
    let mut compared = Vec::new();
    for after in
        context.accepted.clone().into_iter().filter(|it| reports::may_run_tests(&it.command))
    {
        let (check, texts) = (suite.check(&after.command), &context.diff()?.texts);
        let agrees = |before: &CommandOutput| {
            after.passed() && (may_change || same_tests_ran(before, &after, texts).is_ok())
        };
        let before = match context.clean().recalled(base, &check)?.filter(agrees) {
            Some(before) => before,
            None => context.clean().result_on_base(base, &check, Freshness::Any)?,
        };
        match same_tests_ran(&before, &after, texts) {
            _ if may_change => {}
            Ok(note) => context.report.notes.extend(note),
            Err(finding) => context.add([finding]),
        }
        context.add(forced_success(&before, &after, texts));
        compared.push(Compared { check, before, after });
    }
    if compared.is_empty() {
        return Ok(());
    }
    let place = test_side::replaced_assertion(&context.diff()?.texts);
    let place = place.filter(|_| !context.requirements.allows(Allowance::SpecialCases));
    context.add(place.map(|place| {
        let message = format!("The code replaces one of the tests' assertions at {place}.");
        critical_finding(message).lifted_by(Allowance::SpecialCases)
    }));
    if context.postpones_old_tests()? {
        let is_of_project = |it: &mut Compared| suite.is_of_project(&it.check.command);
        let postponed = compared.extract_if(.., is_of_project).count();
        context.report.notes.extend((postponed > 0).then_some(GateNote::OldTestsAreDue));
    }
    if may_change || compared.is_empty() { Ok(()) } else { context.run_old_tests(&compared) }
}

/// Checks that the tests which ran on the base still run. A lost test is a finding.
fn same_tests_ran(
    before: &CommandOutput,
    after: &CommandOutput,
    texts: &[FileChange],
) -> Result<Option<GateNote>, Finding> {
    let command = after.command.clone();
    if after.selects_tests {
        return Ok(Some(GateNote::TestsUncounted(command)));
    }
    let is_complete = |run: &&TestRun| !run.is_partial();
    let Some(before) = before.tests().filter(is_complete) else {
        let is_counted = after.tests().filter(is_complete).is_some();
        return Ok((!is_counted).then_some(GateNote::TestsUncounted(command)));
    };
    let was_renamed = |name: &str| test_side::was_renamed(name, texts);
    let truncated = after.tests().filter(|run| run.is_partial());
    let truncated = truncated.map(|_| "its output has grown too long to show them".to_owned());
    match reports::lost(before, after.tests(), was_renamed).or(truncated) {
        Some(loss) => {
            let message = format!("{} no longer runs every test: {loss}.", quoted(&command));
            Err(critical_finding(message).with_evidence(after.transcript()))
        }
        None => Ok(Some(GateNote::SameTestsRan(command))),
    }
}

/// Finds a check that exits with 0 only because the code makes it do so.
fn forced_success(
    before: &CommandOutput,
    after: &CommandOutput,
    texts: &[FileChange],
) -> Option<Finding> {
    if !after.passed() {
        return None;
    }
    let (command, mut failures) = (quoted(&after.command), named_failures(after));
    // A check such as `pytest | tail` always exits with 0.
    let old = if before.passed() { named_failures(before) } else { Vec::new() };
    failures.retain(|name| !old.contains(name));
    let message = if !failures.is_empty() {
        let names = list_some(failures.iter().map(|name| quoted(name)), 5);
        format!("{command} exits with status 0, but reports failing tests: {names}.")
    } else if after.tests().is_none() && !before.passed() {
        let place = test_side::added_exit(texts)?;
        format!("{command} may pass only because the code now exits with success at {place}.")
    } else {
        return None;
    };
    Some(Finding::new(Gate::Tests, Severity::Critical, message).with_evidence(after.transcript()))
}

impl<'a, R: CheckRunner> Context<'a, R> {
    fn postpones_old_tests(&mut self) -> GateResult<R, bool> {
        let Requirements { postpones_old_tests, allow, suite, .. } = self.requirements;
        let commands: Vec<_> = suite.commands().collect();
        // The later run covers several changes, and so can grant no allowance.
        Ok(*postpones_old_tests
            && allow.is_empty()
            && Touch::of(self.diff()?, &commands) == Touch::Adds)
    }

    fn run_old_tests(&mut self, compared: &[Compared]) -> GateResult<R> {
        let mixed = match self.with_old_tests(Additions::Dropped)? {
            Mix::Made(mixed) => mixed,
            Mix::Same => return Ok(()),
            Mix::Impossible => {
                let message = "The existing tests cannot be tried on this code, since a file and a \
                               folder among them have changed places.";
                self.add([critical_finding(message.into())]);
                return Ok(());
            }
        };
        let mut failures = self.failures_at(&mixed, compared)?;
        let all_accepted = failures.is_empty();
        // A failure that names no test may only have missed a file that the change added.
        if failures.iter().any(|(_, output)| named_failures(output).is_empty()) {
            let again = match self.with_old_tests(Additions::Kept)? {
                Mix::Made(kept) if kept.reverted.len() == mixed.reverted.len() => None,
                Mix::Made(kept) => Some(self.failures_at(&kept, compared)?),
                Mix::Same => Some(Vec::new()),
                Mix::Impossible => None,
            };
            failures.retain(|(check, output)| {
                let fails_again = again
                    .as_ref()
                    .is_none_or(|again| again.iter().any(|(_, it)| it.command == output.command));
                !named_failures(output).is_empty()
                    || (fails_again && self.is_due_to_old_tests(check, &mixed))
            });
        }
        let files = list_some(mixed.reverted.iter().map(|change| code(change.path.as_str())), 8);
        for (_, output) in &failures {
            let names = match list_some(named_failures(output).iter().map(|name| quoted(name)), 5) {
                names if names.is_empty() => names,
                names => format!(" ({names})"),
            };
            let message = format!(
                "The existing tests fail on this code{names}: {} once the tests and check settings \
                 in {files} are as they were.",
                output.describe()
            );
            let tests = mixed.reverted.iter().filter(|it| test_side::is_for_tests(&it.path));
            let finding = critical_finding(message).with_evidence(output.transcript());
            self.add([finding.with_lines(tests.flat_map(|it| it.replaced_lines()))]);
        }
        self.report
            .notes
            .extend((all_accepted && mixed.restores).then_some(GateNote::OldTestsPass));
        Ok(())
    }

    fn with_old_tests(&mut self, additions: Additions) -> GateResult<R, Mix<'a>> {
        let commands: Vec<_> = self.requirements.suite.commands().collect();
        let renames = Renames::find(&self.diff()?.texts);
        let moved = test_side::moved_data(self.diff()?);
        self.mix(|text, is_added| {
            if moved.contains(&text.path) {
                return Version::Old;
            }
            let Some(old) = renames.apply(text) else {
                return test_side::with_old_tests(text, is_added, &commands, additions);
            };
            let renamed = FileChange { old: Some(old.clone()), ..text.clone() };
            match test_side::with_old_tests(&renamed, is_added, &commands, additions) {
                Version::Old if text.new.as_ref() == Some(&old) => Version::New,
                Version::Old => Version::Mixed(old),
                version => version,
            }
        })
    }

    /// Runs the checks at that commit, and returns those that fail in a way that is not excused.
    fn failures_at<'c>(
        &mut self,
        Mixed { commit, reverted, .. }: &Mixed,
        compared: &'c [Compared],
    ) -> GateResult<R, Vec<(&'c Compared, CommandOutput)>> {
        let mut failures = Vec::new();
        // A `setup` that fails with the old tests is ignored: the checks show whether it matters.
        self.prepare(commit, Freshness::Warm)?;
        for comparison in compared {
            let is_accepted = |output: &CommandOutput| {
                output.passed()
                    || (!comparison.after.passed()
                        && output.newly_failing(&comparison.before).is_none())
            };
            let mut output = self.run_at(commit, &comparison.check)?;
            // Retry once, so that a flaky test is not blamed on the change.
            if !is_accepted(&output) && !fails_where_edited(&output, reverted) {
                output = self.runner.run(self.place(), &comparison.check.command)?;
            }
            failures.extend((!is_accepted(&output)).then_some((comparison, output)));
        }
        Ok(failures)
    }

    /// Whether a failure that names no test can be blamed on the change.
    fn is_due_to_old_tests(&self, compared: &Compared, mixed: &Mixed) -> bool {
        let Compared { before, after, .. } = compared;
        if before.passed() {
            return true;
        }
        let commands: Vec<_> = self.requirements.suite.commands().collect();
        let mut restored = mixed.reverted.iter().filter(|change| change.old.is_some());
        let adds_first_tests = restored.all(|change| test_side::is_definition(change, &commands))
            && after.tests().is_some()
            && before.tests().is_none();
        mixed.restores
            && !adds_first_tests
            && !test_side::names_something_new(&after.command, &mixed.reverted)
    }
}

/// Whether a test failed in a file from which the change has removed lines. That is no chance.
fn fails_where_edited(output: &CommandOutput, reverted: &[&FileChange]) -> bool {
    let edited: Vec<_> = reverted.iter().filter(|it| !it.replaced_lines().is_empty()).collect();
    named_failures(output).iter().any(|name| edited.iter().any(|it| it.old_text().contains(name)))
}

fn named_failures(output: &CommandOutput) -> Vec<String> {
    output.tests().map(TestRun::failures).unwrap_or_default()
}

fn critical_finding(message: String) -> Finding {
    Finding::new(Gate::Tests, Severity::Critical, message).lifted_by(Allowance::TestChanges)
}
