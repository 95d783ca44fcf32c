//! The `checks` gate for commands that the change's author says will pass.

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::finding::Gate;

use super::{Context, GateResult};
use crate::check::Failure;
use crate::requirements::Requirements;
use crate::runner::CheckRunner;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let Requirements { claimed, lint, suite, .. } = context.requirements;
    for command in claimed {
        if lint.contains(command) || context.report.checks.iter().any(|it| it.command == *command) {
            continue;
        }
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
