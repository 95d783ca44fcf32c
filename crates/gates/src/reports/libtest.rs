//! Reads the output of Rust's built-in harness under `cargo test`: a block for each test binary.

use super::builder::{RunBuilder, number_before, starts_with_digit, up_to};
use super::{Counts, Name, Outcome, Reader, nextest};

pub(super) const READER: Reader = Reader {
    marks: &["running ", "test result: ", "error: could not compile "],
    has_no_total: true,
    read,
};

fn read(output: &str, builder: &mut RunBuilder) {
    let mut in_nextest = false;
    let mut in_recap = false;
    // With one thread, what a test prints comes between its name and its result.
    let mut running = None;
    let mut stopped = false;
    for line in output.lines() {
        // nextest may repeat this harness's output for each test.
        in_nextest = nextest::begins(line) || (in_nextest && nextest::summary(line).is_none());
        if in_nextest {
            continue;
        }
        if let Some(title) = line.strip_prefix("    ").filter(|_| in_recap) {
            builder.add_failure(name(title));
            continue;
        }
        in_recap = line == "failures:" && builder.has_begun();
        if let Some(summary) = line.strip_prefix("test result: ") {
            builder.add_summary(Counts {
                passed: number_before(summary, &["passed"]),
                failed: number_before(summary, &["failed"]),
                skipped: number_before(summary, &["ignored"]),
                called_off: 0,
            });
        } else if begins(line) {
            builder.begin();
        } else if let Some((title, result)) =
            line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "))
        {
            running = None;
            match outcome(result) {
                Some(outcome) => builder.add_result(name(title), outcome),
                None => running = Some(title),
            }
        } else if let Some(rest) = line.strip_prefix("error: could not compile ") {
            builder.add_load_error(up_to(rest, " ").trim_matches('`'));
        } else if line.starts_with("error: test failed, to rerun") {
            stopped = true;
        } else if line.starts_with("error: ") && line.ends_with(" failed:") {
            // Only `--no-fail-fast` ends with a list of targets.
            stopped = false;
        } else if line.starts_with("  process didn't exit successfully") && builder.has_begun() {
            builder.mark_crashed();
        } else if let Some(outcome) = outcome(line)
            && let Some(title) = running.take()
        {
            builder.add_result(name(title), outcome);
        }
    }
    if stopped {
        builder.mark_stopped();
    }
}

fn begins(line: &str) -> bool {
    (line.strip_prefix("running ").and_then(|rest| rest.split_once(' ')))
        .is_some_and(|(number, noun)| starts_with_digit(number) && matches!(noun, "test" | "tests"))
}

fn outcome(result: &str) -> Option<Outcome> {
    match up_to(up_to(result, ", "), " <") {
        "ok" => Some(Outcome::Passed),
        "FAILED" => Some(Outcome::Failed),
        "ignored" => Some(Outcome::Skipped),
        _ => None,
    }
}

fn name(title: &str) -> Name {
    match title.split_once("(line ") {
        // A doc test. Its line number changes with every edit above it.
        Some((place, _)) => match place.split_once(" - ") {
            Some((file, item)) if !item.is_empty() => Name::new(file, item),
            _ => Name::new("", up_to(place, " - ")),
        }
        .with_case(" (doc test)"),
        None => Name::from_path(up_to(title, " - should panic"), "::"),
    }
}
