//! Reads the output of `node --test` with its spec reporter.

use super::builder::RunBuilder;
use super::outline::{Subtests, indented, untimed};
use super::{Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["ℹ tests "], has_no_total: true, read };

fn read(output: &str, builder: &mut RunBuilder) {
    // Mocha uses the same check mark, and times its slow tests in whole milliseconds.
    let beside_mocha = output.contains(" passing (");
    let mut tree = Subtests::default();
    let mut is_recap = false;
    for line in output.lines() {
        let (indent, text) = indented(line);
        if std::mem::replace(&mut is_recap, line.starts_with("test at ")) {
            continue;
        }
        let Some((symbol, rest)) = text.split_once(' ') else { continue };
        let (timed, has_directive) = match rest.find("ms) # ") {
            Some(at) => (rest.split_at(at + "ms)".len()).0, true),
            None => (rest, false),
        };
        let title = untimed(timed);
        let time = timed.strip_prefix(title).unwrap_or_default();
        let outcome = match symbol {
            "ℹ" if rest.starts_with("tests ") => {
                builder.add_summary(std::mem::take(&mut tree).counts);
                continue;
            }
            "▶" if time.is_empty() => {
                tree.outline.open(indent, title);
                continue;
            }
            _ if time.is_empty() || beside_mocha && !time.contains('.') => continue,
            "✔" | "✖" | "⚠" | "﹣" if has_directive => Outcome::Skipped,
            "✔" | "▶" => Outcome::Passed,
            "✖" => Outcome::Failed,
            _ => continue,
        };
        // Close earlier groups, so that the lines that follow are not nested in them.
        tree.outline.open(indent, title);
        tree.result(indent, title, outcome, builder);
    }
}
