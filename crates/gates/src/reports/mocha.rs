//! Mocha: a list of tests, then the counts, then the failures.

use super::outline::{Outline, indented, untimed};
use super::reading::{Reading, number_before, starts_with_digit};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &[" passing ("], in_parts: false, read };

fn read(output: &str, reading: &mut Reading) {
    let mut outline = Outline::default();
    let mut listed: Vec<(Name, Outcome)> = Vec::new();
    let mut failures_due = 0;
    let mut lines = output.lines().map(indented);
    while let Some((indent, text)) = lines.next() {
        let count = |label| {
            let (number, rest) = untimed(text).split_once(' ').filter(|_| indent == 2)?;
            (starts_with_digit(number) && rest.starts_with(label))
                .then(|| number_before(text, &[label]))
        };
        if let Some(passed) = count("passing") {
            // A tick is no proof of a test, unless the ticks add up.
            if listed.iter().filter(|test| test.1 == Outcome::Passed).count() == passed {
                listed.drain(..).for_each(|(name, outcome)| reading.list(name, outcome));
            }
            listed.clear();
            reading.sum_up(Counts { passed, ..Counts::default() });
        } else if let Some(skipped) = count("pending").filter(|_| reading.is_recognised()) {
            reading.sum_up(Counts { skipped, ..Counts::default() });
        } else if let Some(failed) = count("failing").filter(|_| reading.is_recognised()) {
            failures_due = failed;
        } else if let Some((number, first)) = text.split_once(") ")
            && number.parse::<u32>().is_ok()
        {
            if indent == 2 && failures_due > 0 {
                failures_due -= 1;
                let rest = lines.by_ref().map(|(_, text)| text);
                note_failure([first].into_iter().chain(rest), reading);
            }
        } else if indent >= 2 {
            let name = |title| Name::nested(&outline.path(indent, title));
            match text.split_once(' ') {
                Some(("✔" | "✓", title)) => {
                    listed.push((name(untimed(title)), Outcome::Passed))
                }
                Some(("-", title)) => listed.push((name(title), Outcome::Skipped)),
                _ => outline.open(indent, text),
            }
        }
    }
}

/// A failure's heading has a line for each group, and ends in a colon.
fn note_failure<'a>(lines: impl Iterator<Item = &'a str>, reading: &mut Reading) {
    let mut path = Vec::new();
    for line in lines.take(16) {
        path.push(line.strip_suffix(':').unwrap_or(line));
        if line.ends_with(':') {
            break;
        }
    }
    let name = Name::nested(&path);
    if name.last.starts_with('"') && name.last.contains("\" hook") {
        reading.broke(if name.home.is_empty() { &name.last } else { &name.home });
    } else {
        reading.list(name, Outcome::Failed);
        reading.sum_up(Counts { failed: 1, ..Counts::default() });
    }
}
