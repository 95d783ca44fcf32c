//! Reads Playwright's output. Its reporters end alike, with the failures listed under their count.

use std::collections::BTreeSet;

use super::builder::{RunBuilder, number_before, starts_with_digit, up_to};
use super::outline::{indented, untimed};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &[" tests using ", " test using "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let (mut lists_failures, mut passed) = (false, BTreeSet::new());
    for (indent, text) in output.lines().map(indented) {
        let count = |labels| number_before(text, labels);
        if text.starts_with("Running ") && text.contains(" worker") {
            builder.begin();
        } else if indent == 2 && starts_with_digit(text) && !text.contains(" › ") {
            let counts = Counts {
                passed: count(&["passed", "flaky"]),
                failed: count(&["failed"]),
                skipped: count(&["skipped"]),
                called_off: count(&["did", "interrupted"]),
            };
            lists_failures = counts.failed > 0;
            if builder.is_recognised() && counts != Counts::default() {
                builder.add_summary(counts);
            }
        } else if indent == 4 && lists_failures && text.contains(" › ") {
            builder.add_failure(name(text));
        } else if let Some((_, title)) =
            text.strip_prefix('✓').and_then(|it| it.trim().split_once(' '))
        {
            passed.extend(title.contains(" › ").then(|| name(title)));
        }
    }
    passed.into_iter().for_each(|name| builder.add_result(name, Outcome::Passed));
}

/// Parses `[chromium] › calc.spec.ts:3:5 › calc › adds (12ms)`, without the line and column.
fn name(title: &str) -> Name {
    let title = up_to(untimed(title.trim_end_matches(['─', ' '])), " (retry #");
    let is_position = |c: char| c.is_ascii_digit() || c == ':';
    let without_position = |part| match str::matches(part, ':').count() > 1 {
        true => str::trim_end_matches(part, is_position),
        false => part,
    };
    Name::nested(&Vec::from_iter(title.split(" › ").map(without_position)))
}
