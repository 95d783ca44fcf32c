//! `dart test` and `flutter test`.
//!
//! A progress line shows whichever test has run longest, so only failures are reliably named.

use std::collections::BTreeSet;

use super::reading::{Reading, starts_with_digit};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader {
    marks: &[" tests passed!", "Some tests failed.", "All tests skipped."],
    in_parts: false,
    read,
};

fn read(output: &str, reading: &mut Reading) {
    // Dart counts what did not load among the failures.
    let mut stand_ins = BTreeSet::new();
    for (mut counts, text) in output.lines().filter_map(progress) {
        if let Some(title) = text.strip_suffix(" [E]") {
            let file = title.strip_prefix("loading ").filter(|file| file.ends_with(".dart"));
            if file.is_some() || title.ends_with("(setUpAll)") || title.ends_with("(tearDownAll)") {
                stand_ins.insert(title);
                // Flutter gives the whole path, which differs between checkouts.
                reading.broke(file.and_then(|file| file.rsplit('/').next()).unwrap_or(title));
            } else {
                // The file is named only if there are several.
                let title = title.split_once(".dart: ").map_or(title, |(_, title)| title);
                reading.recap(Name::new("", title));
            }
        } else if matches!(
            text,
            "All tests passed!"
                | "All other tests passed!"
                | "Some tests failed."
                | "All tests skipped."
        ) {
            counts.failed = counts.failed.saturating_sub(std::mem::take(&mut stand_ins).len());
            reading.sum_up(counts);
        }
    }
}

/// `00:01 +2 ~1 -1: calc adds`.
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
