//! Reads Mocha's output: a list of tests, then the counts, then the failures.

use super::builder::{RunBuilder, number_before, starts_with_digit};
use super::outline::{Outline, indented, untimed};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &[" passing ("], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut outline = Outline::default();
    let mut listed: Vec<(Name, Outcome)> = Vec::new();
    let mut failures_left = 0;
    let mut lines = output.lines().map(indented);
    while let Some((indent, text)) = lines.next() {
        let count = |label| {
            let (number, rest) = untimed(text).split_once(' ').filter(|_| indent == 2)?;
            (starts_with_digit(number) && rest.starts_with(label))
                .then(|| number_before(text, &[label]))
        };
        if let Some(passed) = count("passing") {
            // Lines with a check mark count as tests only if their number matches the total.
            if listed.iter().filter(|test| test.1 == Outcome::Passed).count() == passed {
                listed.drain(..).for_each(|(name, outcome)| builder.add_result(name, outcome));
            }
            listed.clear();
            builder.add_summary(Counts { passed, ..Counts::default() });
        } else if let Some(skipped) = count("pending").filter(|_| builder.is_recognised()) {
            builder.add_summary(Counts { skipped, ..Counts::default() });
        } else if let Some(failed) = count("failing").filter(|_| builder.is_recognised()) {
            failures_left = failed;
        } else if let Some((number, first)) = text.split_once(") ")
            && number.parse::<u32>().is_ok()
        {
            if indent == 2 && failures_left > 0 {
                failures_left -= 1;
                let rest = lines.by_ref().map(|(_, text)| text);
                record_failure([first].into_iter().chain(rest), builder);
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

/// Records a failure from its heading, which has a line for each group and ends in a colon.
fn record_failure<'a>(lines: impl Iterator<Item = &'a str>, builder: &mut RunBuilder) {
    let mut path = Vec::new();
    for line in lines.take(16) {
        path.push(line.strip_suffix(':').unwrap_or(line));
        if line.ends_with(':') {
            break;
        }
    }
    let name = Name::nested(&path);
    if name.last.starts_with('"') && name.last.contains("\" hook") {
        builder.add_load_error(if name.home.is_empty() { &name.last } else { &name.home });
    } else {
        builder.add_result(name, Outcome::Failed);
        builder.add_summary(Counts { failed: 1, ..Counts::default() });
    }
}
