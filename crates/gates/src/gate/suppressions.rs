//! The `suppressions` gate: no check may pass only because the change silences it.

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::{list_some, quoted};

use super::{Context, GateResult, lint};
use crate::cheats::silencing::{self, Unsilenced};
use crate::check::{Check, CommandOutput, Freshness};
use crate::reports::may_run_tests;
use crate::runner::CheckRunner;
use crate::syntax::is_source;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let suite = &context.requirements.suite;
    let checks = context.accepted.iter().filter(|it| may_run_tests(&it.command));
    let checks = checks.map(|it| (suite.check(&it.command), it.clone()));
    let lints = context.linted.iter().map(|it| (Check::lint(&it.command), it.clone()));
    let commands: Vec<_> = lints.chain(checks).collect();
    if commands.is_empty() || context.requirements.allows(Allowance::Suppressions) {
        return Ok(());
    }
    let Unsilenced { versions, lines } = silencing::take_back(&context.diff()?.texts);
    if lines.is_empty() {
        return Ok(());
    }
    let Some(commit) = context.runner.mix(context.change, &versions)? else { return Ok(()) };
    context.prepare(&commit, Freshness::Warm)?;
    for (check, with) in commands {
        let without = context.run_at(&commit, &check)?;
        if !context.rests_on_it(&check, &with, &without)? {
            continue;
        }
        // Once more, so that a flaky test is not blamed on the suppression.
        let without = context.runner.run(context.place(), &check.command)?;
        if context.rests_on_it(&check, &with, &without)? {
            context.add([finding(&without, lines)]);
            break;
        }
    }
    Ok(())
}

impl<R: CheckRunner> Context<'_, R> {
    fn rests_on_it(
        &mut self,
        check: &Check,
        with: &CommandOutput,
        without: &CommandOutput,
    ) -> GateResult<R, bool> {
        Ok(match (with.passed(), check.is_lint) {
            (true, _) => !without.passed(),
            (false, true) => lint::lint_evidence(self, without)?.is_some(),
            (false, false) => without.newly_failing(with).is_some(),
        })
    }
}

fn finding(without: &CommandOutput, mut lines: Vec<SourceLine>) -> Finding {
    // The tool's complaints show which of the suppressions matter.
    let is_named = |it: &SourceLine| {
        without.complaints().contains(it.file.rsplit('/').next().unwrap_or_default())
    };
    let is_directive = |it: &SourceLine| is_source(&RepoPath::from_git(&it.file));
    if lines.iter().any(is_named) {
        lines.retain(|it| is_named(it) || !is_directive(it));
    }
    let places = list_some(lines.iter().map(SourceLine::place), 5);
    let message =
        format!("{} passes only because it is silenced, at {places}.", quoted(&without.command));
    Finding::new(Gate::Suppressions, Severity::Moderate, message)
        .about(lines.iter().map(|it| &it.file))
        .with_evidence(format!(
            "{}\nWithout that:\n{}",
            SourceLine::quote(&lines),
            without.transcript()
        ))
        .with_lines(lines)
        .lifted_by(Allowance::Suppressions)
}
