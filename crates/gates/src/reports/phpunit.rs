//! Reads PHPUnit's output: a numbered list for each kind of problem, then the counts.

use super::builder::{RunBuilder, number_after, number_before, starts_with_digit};
use super::{Counts, Name, Reader};

const BANNER: &str = " by Sebastian Bergmann";

pub(super) const READER: Reader = Reader { marks: &[BANNER], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let (mut lists_failures, mut planned) = (false, 0);
    for line in output.lines() {
        if line.contains(BANNER) {
            builder.begin();
        } else if line.starts_with("There was ") || line.starts_with("There were ") {
            let kind = line.trim_end_matches([':', 's']).splitn(4, ' ').last();
            lists_failures = matches!(kind, Some("failure" | "error"));
        } else if let Some(name) = listed(line).filter(|_| lists_failures) {
            builder.add_failure(name);
        } else if let Some(total) = progress_total(line) {
            planned = total;
        } else if let Some(counts) = summary(line) {
            if counts.ran() + counts.skipped < std::mem::take(&mut planned) {
                builder.mark_stopped();
            }
            builder.add_summary(counts);
        }
    }
}

/// Parses `1) CalcTest::testAdd with data set #2 (1, 2)`.
fn listed(line: &str) -> Option<Name> {
    let (class, title) =
        line.split_once(") ").filter(|_| starts_with_digit(line))?.1.split_once("::")?;
    let (method, case) = title.split_at(title.find([' ', '#', '@']).unwrap_or(title.len()));
    Some(Name::new(class, method).with_case(case))
}

/// Reads the total from `..F.   4 / 12 ( 33%)`.
fn progress_total(line: &str) -> Option<usize> {
    line.strip_suffix("%)")?.rsplit_once(" / ")?.1.split(' ').next()?.parse().ok()
}

fn summary(line: &str) -> Option<Counts> {
    if line.starts_with("OK (") || line.starts_with("No tests executed") {
        return Some(Counts {
            passed: number_before(line, &["test", "tests"]),
            ..Counts::default()
        });
    }
    let count = |labels| number_after(line, labels);
    let (failed, skipped) = (count(&["Failures", "Errors"]), count(&["Skipped", "Incomplete"]));
    let passed = count(&["Tests"]).saturating_sub(failed + skipped);
    (line.starts_with("Tests: ") && line.contains("Assertions: ")).then_some(Counts {
        passed,
        failed,
        skipped,
        called_off: 0,
    })
}
