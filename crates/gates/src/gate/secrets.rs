//! The `secrets` gate: a change must add no secret value and no private key.

use dualloop_core::plan::Allowance;

use super::{Context, GateResult};
use crate::runner::CheckRunner;
use crate::secrets;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    if !context.requirements.allows(Allowance::Secrets) {
        let added = context.runner.added_secrets(context.change)?;
        context.add(secrets::added(&added).map(|it| it.lifted_by(Allowance::Secrets)));
    }
    Ok(())
}
