//! The `tests` gate for `prove`: a check must fail with the new tests on the old code.

use dualloop_core::base::check::{GateNote, Verdict};
use dualloop_core::base::finding::{Finding, Gate, Severity};

use super::mixed::Mix;
use super::{Context, GateResult};
use crate::requirements::Requirements;
use crate::runner::CheckRunner;
use crate::test_side;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let Requirements { prove: Some(commands), suite, .. } = context.requirements else {
        return Ok(());
    };
    if context.report.checks.iter().any(|check| check.verdict == Verdict::Failed) {
        return Ok(());
    }
    let all: Vec<_> = suite.commands().collect();
    let commit = match context.mix(|text, _| test_side::with_old_code(text, &all))? {
        Mix::Made(mixed) => mixed.commit,
        Mix::Same | Mix::Impossible => context.change.commit.clone(),
    };
    for with_code in
        context.accepted.clone().into_iter().filter(|it| commands.contains(&it.command))
    {
        let without = context.clean().reliable_result(&commit, &suite.check(&with_code.command))?;
        if without.newly_failing(&with_code).is_some() {
            context.report.notes.push(GateNote::Proved(with_code.command));
            return Ok(());
        }
    }
    let message = "The packet's checks pass with its tests on the old code, so they prove nothing. \
                   Add a test that fails without your change.";
    context.add([Finding::new(Gate::Tests, Severity::Critical, message)]);
    Ok(())
}
