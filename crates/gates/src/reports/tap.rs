//! Reads the Test Anything Protocol, as printed by Node, Perl, tape and bats.

use super::builder::{RunBuilder, starts_with_digit, up_to};
use super::outline::{Subtests, indented};
use super::{Counts, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &["1..", "TAP version "], has_no_total: true, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut tree = Subtests::default();
    let mut planned: Option<usize> = None;
    let (mut reported, mut not_ok) = (0, 0);
    let mut has_version = false;
    let mut reported_failures: usize = 0;
    for line in output.lines() {
        let (indent, text) = indented(line);
        if let Some(size) = plan(line) {
            planned = Some(size.saturating_add(planned.unwrap_or(0)));
        } else if line.starts_with("TAP version ") {
            has_version = true;
        } else if let Some(Ok(failed)) = line.strip_prefix("# fail ").map(|n| n.trim().parse()) {
            reported_failures = reported_failures.saturating_add(failed);
        } else if line.starts_with("Bail out!") {
            builder.mark_stopped();
        } else if let Some(title) = text.strip_prefix("# Subtest: ") {
            tree.outline.open(indent, title);
        } else if let Some((title, outcome)) = result(text) {
            reported += usize::from(indent == 0);
            not_ok += usize::from(text.starts_with("not "));
            tree.result(indent, title, outcome, builder);
        }
    }
    if has_version || planned.is_some() && reported > 0 {
        // The total may hold failures that no line here names.
        let unnamed = reported_failures.saturating_sub(not_ok);
        builder.add_summary(Counts {
            failed: tree.counts.failed.saturating_add(unnamed),
            ..tree.counts
        });
        if planned.is_none_or(|planned| reported < planned) {
            builder.mark_crashed();
        }
    }
}

pub(super) fn plan(line: &str) -> Option<usize> {
    up_to(line.strip_prefix("1..")?, " #").parse().ok()
}

/// Parses `not ok 4 - adds # TODO later`.
fn result(text: &str) -> Option<(&str, Outcome)> {
    let (rest, outcome) = match text.strip_prefix("not ok ") {
        Some(rest) => (rest, Outcome::Failed),
        None => (text.strip_prefix("ok ")?, Outcome::Passed),
    };
    if !starts_with_digit(rest) && !rest.starts_with("- ") {
        return None;
    }
    let (described, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let is_skipped = (directive.get(..4))
        .is_some_and(|word| word.eq_ignore_ascii_case("skip") || word.eq_ignore_ascii_case("todo"));
    // A test with no description is named by its number.
    let title = described.split_once(' ').map_or(described, |(_, title)| title);
    Some((title.trim_start_matches("- "), if is_skipped { Outcome::Skipped } else { outcome }))
}
