//! The `checks` gate for commands that the change's author says will pass.

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::finding::Gate;

use super::{Context, GateResult};
use crate::check::Failure;
use crate::runner::CheckRunner;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let suite = &context.requirements.suite;
    for command in context.requirements.further_claims() {
        let output = context.run(&suite.check(command))?;
        let verdict = if output.passed() { Verdict::Passed } else { Verdict::Failed };
        context.report.checks.push(CheckRecord { command: command.clone(), verdict });
        if !output.passed() {
            let circumstance = ", though the worker said that it passes";
            context.add([Failure::of(output).finding(Gate::Checks, circumstance)]);
            break;
        }
    }
    Ok(())
}
