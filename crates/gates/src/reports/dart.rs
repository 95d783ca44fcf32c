//! Reads the output of `dart test` and `flutter test`.
//!
//! A progress line shows whichever test has run longest, so only failures are reliably named.

use std::collections::BTreeSet;

use super::builder::{RunBuilder, starts_with_digit};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader {
    marks: &[" tests passed!", "Some tests failed.", "All tests skipped."],
    has_no_total: false,
    read,
};

fn read(output: &str, builder: &mut RunBuilder) {
    // Dart counts what did not load among the failures.
    let mut load_errors = BTreeSet::new();
    for (mut counts, text) in output.lines().filter_map(progress) {
        if let Some(title) = text.strip_suffix(" [E]") {
            let file = title.strip_prefix("loading ").filter(|file| file.ends_with(".dart"));
            if file.is_some() || title.ends_with("(setUpAll)") || title.ends_with("(tearDownAll)") {
                load_errors.insert(title);
                // Flutter gives the whole path, which differs between checkouts.
                builder
                    .add_load_error(file.and_then(|file| file.rsplit('/').next()).unwrap_or(title));
            } else {
                // The file is named only if there are several.
                let title = title.split_once(".dart: ").map_or(title, |(_, title)| title);
                builder.add_failure(Name::new("", title));
            }
        } else if matches!(
            text,
            "All tests passed!"
                | "All other tests passed!"
                | "Some tests failed."
                | "All tests skipped."
        ) {
            counts.failed = counts.failed.saturating_sub(std::mem::take(&mut load_errors).len());
            builder.add_summary(counts);
        }
    }
}

/// Parses a progress line such as `00:01 +2 ~1 -1: calc adds`.
fn progress(line: &str) -> Option<(Counts, &str)> {
    let (tallies, text) = line.split_once(": ")?;
    let tallies = if starts_with_digit(tallies) { tallies.split_once(' ')?.1 } else { tallies };
    let mut counts = Counts::default();
    for tally in tallies.split(' ') {
        let (sign, number) = tally.split_at_checked(1)?;
        let count = match sign {
            "+" => &mut counts.passed,
            "~" => &mut counts.skipped,
            "-" => &mut counts.failed,
            _ => return None,
        };
        *count = number.parse().ok()?;
    }
    Some((counts, text.trim_end()))
}
