//! The Test Anything Protocol, as Node, Perl, tape and bats speak it.

use super::outline::{Subtests, indented};
use super::reading::{Reading, starts_with_digit, up_to};
use super::{Counts, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["1..", "TAP version "], in_parts: true, read };

fn read(output: &str, reading: &mut Reading) {
    let mut tree = Subtests::default();
    let mut planned: Option<usize> = None;
    let (mut reported, mut not_ok) = (0, 0);
    let mut announced = false;
    let mut said_to_fail: usize = 0;
    for line in output.lines() {
        let (indent, text) = indented(line);
        if let Some(size) = plan(line) {
            planned = Some(size.saturating_add(planned.unwrap_or(0)));
        } else if line.starts_with("TAP version ") {
            announced = true;
        } else if let Some(Ok(failed)) = line.strip_prefix("# fail ").map(|n| n.trim().parse()) {
            said_to_fail = said_to_fail.saturating_add(failed);
        } else if line.starts_with("Bail out!") {
            reading.give_up();
        } else if let Some(title) = text.strip_prefix("# Subtest: ") {
            tree.outline.open(indent, title);
        } else if let Some((title, outcome)) = result(text) {
            reported += usize::from(indent == 0);
            not_ok += usize::from(text.starts_with("not "));
            tree.result(indent, title, outcome, reading);
        }
    }
    if announced || planned.is_some() && reported > 0 {
        // The total may hold failures that no line here names.
        let unnamed = said_to_fail.saturating_sub(not_ok);
        reading
            .sum_up(Counts { failed: tree.counts.failed.saturating_add(unnamed), ..tree.counts });
        if planned.is_none_or(|planned| reported < planned) {
            reading.crash();
        }
    }
}

pub(super) fn plan(line: &str) -> Option<usize> {
    up_to(line.strip_prefix("1..")?, " #").parse().ok()
}

/// `not ok 4 - adds # TODO later`.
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
    // A test with no description goes by its number.
    let title = described.split_once(' ').map_or(described, |(_, title)| title);
    Some((title.trim_start_matches("- "), if is_skipped { Outcome::Skipped } else { outcome }))
}
