//! The part of the `tests` gate that reads syntax: existing tests must still expect what they did.

use dualloop_core::plan::Allowance;

use super::{Context, GateResult};
use crate::runner::CheckRunner;
use crate::tamper;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    if !context.requirements.allows(Allowance::TestChanges) {
        let finding = tamper::verify(&context.diff()?.texts);
        context.add(finding);
    }
    Ok(())
}
