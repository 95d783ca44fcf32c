//! Notes whether anything tells the old code from the new. It starts no run of its own.

use dualloop_core::base::check::GateNote;

use super::{Context, GateResult};
use crate::reports::{self, Gains};
use crate::runner::CheckRunner;
use crate::test_side::is_test_code;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let (base, suite) = (&context.change.base, &context.requirements.suite);
    let mut notes = Vec::new();
    for after in
        context.accepted.clone().into_iter().filter(|it| reports::may_run_tests(&it.command))
    {
        let Some(before) = context.clean().recalled(base, &suite.check(&after.command))? else {
            continue;
        };
        let command = || after.command.clone();
        let runs = before.tests().zip(after.tests());
        let Gains { added, mended } =
            runs.map(|(was, is)| reports::gains(was, is)).unwrap_or_default();
        if mended > 0 {
            let names = runs.into_iter().flat_map(|(was, is)| reports::newly_passing(was, is));
            context.report.tests.newly_passing.extend(names);
            notes.push(GateNote::Mended(command(), mended));
        } else if after.passed() && !before.passed() {
            notes.push(GateNote::TurnedGreen(command()));
        }
        notes.extend((added > 0).then(|| GateNote::Added(command(), added)));
    }
    let is_proved = context.report.notes.iter().any(|it| it.is_gain());
    if notes.is_empty() && !is_proved && !context.accepted.is_empty() {
        let edits_tests = context.diff()?.entries.iter().any(|it| is_test_code(&it.path));
        notes.push(if edits_tests { GateNote::TestsEdited } else { GateNote::Undistinguished });
    }
    context.report.notes.extend(notes);
    Ok(())
}
