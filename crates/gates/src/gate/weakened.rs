//! The part of the `tests` gate that reads syntax: existing tests must still expect what they did.

use dualloop_core::base::check::TestChanges;
use dualloop_core::plan::Allowance;

use super::{Context, GateResult};
use crate::runner::CheckRunner;
use crate::tamper::{self, Comparison};

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let Comparison { findings, tests } = tamper::compare(&context.diff()?.texts);
    if !context.requirements.allows(Allowance::TestChanges) {
        context.add(findings);
    }
    let newly_passing = std::mem::take(&mut context.report.tests.newly_passing);
    context.report.tests = TestChanges { newly_passing, ..tests };
    Ok(())
}
