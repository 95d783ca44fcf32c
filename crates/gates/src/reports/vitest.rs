//! Reads Vitest's output. Only its verbose reporter lists tests reliably: the default one lists
//! just the slow ones.

use super::builder::{RunBuilder, number_before, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &[" Test Files  "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut in_failed_suites = false;
    for line in output.lines() {
        if line.starts_with('⎯') && line.contains(" Failed ") {
            in_failed_suites = line.contains(" Failed Suites ");
        } else if line.starts_with('⎯') && line.contains(" Unhandled Errors ") {
            builder.mark_crashed();
        } else if let Some(path) = line.strip_prefix(" FAIL  ") {
            if in_failed_suites {
                builder.add_load_error(up_to(path, " [ "));
            } else if path.contains(" > ") {
                builder.add_failure(Name::from_path(path, " > "));
            }
        } else if let Some(summary) = line.strip_prefix("      Tests  ") {
            let counts = Counts {
                passed: number_before(summary, &["passed"]),
                failed: number_before(summary, &["failed"]),
                skipped: number_before(summary, &["skipped", "todo", "expected"]),
                called_off: 0,
            };
            // With `bail`, the total in brackets holds tests that never ran.
            let total = summary.rsplit_once('(').and_then(|(_, n)| up_to(n, ")").parse().ok());
            if total.is_some_and(|total| counts.ran().saturating_add(counts.skipped) < total) {
                builder.mark_stopped();
            }
            builder.add_summary(counts);
        } else if let Some(path) = line.strip_prefix(" ✓ ").filter(|path| path.contains(" > ")) {
            builder.add_result(Name::from_path(untimed(path), " > "), Outcome::Passed);
        } else if let Some(path) = line.strip_prefix(" ↓ ").filter(|path| path.contains(" > ")) {
            builder.add_result(Name::from_path(untimed(path), " > "), Outcome::Skipped);
        }
    }
}

/// Drops a closing `12ms`, and the note on retries that may follow it.
fn untimed(path: &str) -> &str {
    let path = up_to(path, " (retry x");
    let is_time = |word: &str| word.strip_suffix("ms").is_some_and(|ms| ms.parse::<u32>().is_ok());
    path.rsplit_once(' ').filter(|(_, time)| is_time(time)).map_or(path, |(path, _)| path)
}
