//! Runs an action's command, with the user's own environment.

use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::action::{ActionState, End};
use dualloop_core::text::printable;

use crate::git::foreign_variables;
use crate::sys::process::{self, Exit, Spec};

const TIMEOUT: Duration = Duration::from_mins(10);
const KEPT_OUTPUT_BYTES: usize = 2_000;

pub(super) fn perform(command: &[String], input: &str, folder: &Utf8Path) -> End {
    let spec = Spec {
        argv: command.to_vec(),
        cwd: folder.into(),
        unset: foreign_variables().to_vec(),
        timeout: TIMEOUT,
        ..Spec::default()
    };
    let finished = match process::run_with_input(spec, input.as_bytes()) {
        Ok(finished) => finished,
        Err(error) => return End::unknown(&error.to_string()),
    };
    let end = match finished.exit {
        Exit::Code(0) => End { state: ActionState::Done, reason: None, output: None },
        Exit::Code(code) => End::failed(format!("It exited with {code}.")),
        Exit::NotStarted(why) => End::failed(format!("It could not start: {why}")),
        Exit::Signal(signal) => End::unknown(&format!("signal {signal} ended it")),
        Exit::TimedOut | Exit::Stalled => End::unknown("it was ended at its time limit"),
        Exit::Cancelled => End::unknown("it was cancelled"),
    };
    let output = printable(finished.output.trim());
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(KEPT_OUTPUT_BYTES))..];
    End { output: (!tail.is_empty()).then(|| tail.to_owned()), ..end }
}
