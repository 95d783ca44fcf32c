//! Reads the output of Elixir's ExUnit: numbered failures, then the counts.

use super::builder::{RunBuilder, number_before, starts_with_digit};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader { marks: &["s sync)"], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut awaits_counts = false;
    for line in output.lines() {
        let text = line.trim_start();
        if let Some((_, heading)) = text.split_once(") ").filter(|_| starts_with_digit(text)) {
            if let Some((module, _)) = heading.split_once(": failure on setup_all") {
                builder.add_load_error(module);
            } else if let Some(name) = failure(heading) {
                builder.add_failure(name);
            }
        } else if line.starts_with("--max-failures reached") {
            builder.mark_stopped();
        } else if line.starts_with("Finished in ") {
            awaits_counts = line.ends_with("s sync)");
        } else if awaits_counts && starts_with_digit(line) {
            awaits_counts = false;
            builder.add_summary(counts(line));
        }
    }
}

/// Parses `test adds (CalcTest)`.
fn failure(heading: &str) -> Option<Name> {
    let (kind, rest) = heading.strip_suffix(')')?.split_once(' ')?;
    let (title, module) = rest.rsplit_once(" (")?;
    ["test", "doctest", "property"].contains(&kind).then(|| Name::new(module, title))
}

fn counts(summary: &str) -> Counts {
    // A number of excluded tests that stands in brackets is not part of the total.
    let summary = summary.split('(').next().unwrap_or(summary);
    let count = |labels| number_before(summary, labels);
    let (failed, skipped) =
        (count(&["failure", "failures"]), count(&["skipped", "excluded", "invalid"]));
    let all = count(&["test", "tests", "doctest", "doctests", "property", "properties"]);
    Counts { passed: all.saturating_sub(failed + skipped), failed, skipped, called_off: 0 }
}
