//! The `tests` gate by syntax: existing tests must still expect what they did.

use dualloop_core::plan::Allowance;

use super::{Context, Outcome};
use crate::runner::CheckRunner;
use crate::tamper;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> Outcome<R> {
    if !context.requirements.allows(Allowance::TestChanges) {
        let finding = tamper::audit(&context.diff()?.texts);
        context.add(finding);
    }
    Ok(())
}
