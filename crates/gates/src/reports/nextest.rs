//! Reads cargo-nextest's output: a status, a time, a binary and a name on each line.

use super::builder::{RunBuilder, number_before, starts_with_digit};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &[" Starting ", " Summary ["], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    for line in output.lines() {
        if begins(line) {
            builder.begin();
        } else if let Some(summary) = summary(line) {
            let counts = counts(summary);
            if counts.called_off > 0 {
                builder.mark_stopped();
            }
            builder.add_summary(counts);
        } else if let Some((status, name)) = status_line(line) {
            // A retried test may still pass. The final summary lists it if it never did.
            let is_retry = status.starts_with("TRY ");
            match (outcome(status), builder.has_begun()) {
                (Some(Outcome::Failed), false) => builder.add_failure(name),
                (Some(Outcome::Failed), true) if is_retry => {}
                (Some(outcome), true) => builder.add_result(name, outcome),
                _ => {}
            }
        }
    }
}

pub(super) fn begins(line: &str) -> bool {
    line.strip_prefix("    Starting ")
        .is_some_and(|rest| starts_with_digit(rest) && rest.contains(" across "))
}

pub(super) fn summary(line: &str) -> Option<&str> {
    Some(line.strip_prefix("     Summary [")?.split_once("] ")?.1)
}

/// Parses `3/5 tests run: 2 passed, 1 failed, 1 skipped`.
fn counts(summary: &str) -> Counts {
    let passed = number_before(summary, &["passed"]);
    let failed = number_before(summary, &["failed", "timed", "exec"]);
    let planned = number_before(summary, &["test", "tests"]);
    let called_off = planned.saturating_sub(passed).saturating_sub(failed);
    Counts { passed, failed, skipped: number_before(summary, &["skipped"]), called_off }
}

/// Parses `PASS [   0.004s] (1/3) calc tests::adds`.
fn status_line(line: &str) -> Option<(&str, Name)> {
    let (status, rest) = line.split_once(" [").filter(|(status, _)| status.len() == 12)?;
    let (_, rest) = rest.split_once("] ")?;
    let rest = if rest.starts_with('(') { rest.split_once(") ")?.1 } else { rest };
    let (_binary, path) = rest.trim().split_once(' ')?;
    Some((status.trim(), Name::from_path(path, "::")))
}

fn outcome(status: &str) -> Option<Outcome> {
    match status.rsplit(' ').next()? {
        "PASS" | "LEAK" => Some(Outcome::Passed),
        "SKIP" => Some(Outcome::Skipped),
        "FAIL" | "TIMEOUT" | "TMT" | "ABORT" | "LEAK-FAIL" => Some(Outcome::Failed),
        signal => signal.starts_with("SIG").then_some(Outcome::Failed),
    }
}
