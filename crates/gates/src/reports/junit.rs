//! The JUnit Platform's console launcher: a tree, the failures, and a table of counts.

use super::outline::Outline;
use super::reading::Reading;
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &[" tests successful "], in_parts: false, read };

const MARKS: &[(&str, Outcome)] = &[
    (" ✔", Outcome::Passed),
    (" [OK]", Outcome::Passed),
    (" ✘", Outcome::Failed),
    (" [X]", Outcome::Failed),
    (" ↷", Outcome::Skipped),
    (" [S]", Outcome::Skipped),
    (" ■", Outcome::Skipped),
    (" [A]", Outcome::Skipped),
];

fn read(output: &str, reading: &mut Reading) {
    let has_tree = read_tree(output, reading);
    let mut counts = Counts::default();
    for (previous, line) in output.lines().zip(output.lines().skip(1)) {
        let path = || previous.trim().split(':').skip(1).collect::<Vec<_>>();
        if line.starts_with("    MethodSource [") {
            reading.recap(Name::in_junit(&path()));
        } else if line.starts_with("    ClassSource [") {
            reading.broke(&path().join(" > "));
        } else if let Some((number, label)) =
            line.strip_prefix("[ ").and_then(|row| row.split_once(" tests "))
        {
            let Ok(number) = number.trim().parse() else { continue };
            match label.trim_end_matches([' ', ']']) {
                "successful" => counts.passed = number,
                "skipped" | "aborted" => counts.skipped = counts.skipped.saturating_add(number),
                "failed" => {
                    let counts = Counts { failed: number, ..std::mem::take(&mut counts) };
                    // With no details the launcher is silent when all is well.
                    reading.sum_up(if has_tree { counts } else { Counts::default() });
                }
                _ => {}
            }
        }
    }
}

/// Lists the leaves that did not fail, and says whether there was a tree.
fn read_tree(output: &str, reading: &mut Reading) -> bool {
    let mut outline = Outline::default();
    let mut nodes = output.lines().filter_map(node).peekable();
    let has_tree = nodes.peek().is_some();
    while let Some((indent, title, outcome)) = nodes.next() {
        let is_leaf = nodes.peek().is_none_or(|(next, ..)| *next <= indent);
        outline.open(indent, title);
        if let [_engine, path @ ..] = &outline.path(indent, title)[..]
            && path.len() > 1
            && is_leaf
            && outcome != Outcome::Failed
        {
            reading.list(Name::in_junit(path), outcome);
        }
    }
    has_tree
}

/// `│  ├─ adds() ✔`, or `| +-- adds() [OK]`.
fn node(line: &str) -> Option<(usize, &str, Outcome)> {
    let branch = line.trim_start_matches(['│', '|', ' ']);
    let text = ["├─ ", "└─ ", "+-- ", "'-- "].iter().find_map(|twig| branch.strip_prefix(twig))?;
    let marked =
        MARKS.iter().filter_map(|(mark, outcome)| Some((text.split_once(mark)?.0, *outcome)));
    let (title, outcome) = marked.min_by_key(|(title, _)| title.len())?;
    // Slow tests and groups are timed.
    let untimed = title.strip_suffix(" ms").and_then(|title| title.rsplit_once(' '));
    let indent = line.chars().count() - branch.chars().count();
    Some((indent, untimed.map_or(title, |(title, _)| title), outcome))
}
