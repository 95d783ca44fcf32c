//! Reads the output of the JUnit Platform's console launcher: a tree, the failures, and the counts.

use super::builder::RunBuilder;
use super::outline::Outline;
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &[" tests successful "], has_no_total: false, read };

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

fn read(output: &str, builder: &mut RunBuilder) {
    let has_tree = read_tree(output, builder);
    let mut counts = Counts::default();
    for (previous, line) in output.lines().zip(output.lines().skip(1)) {
        let path = || previous.trim().split(':').skip(1).collect::<Vec<_>>();
        if line.starts_with("    MethodSource [") {
            builder.add_failure(Name::in_junit(&path()));
        } else if line.starts_with("    ClassSource [") {
            builder.add_load_error(&path().join(" > "));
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
                    builder.add_summary(if has_tree { counts } else { Counts::default() });
                }
                _ => {}
            }
        }
    }
}

/// Records the leaves that did not fail. Returns whether the output has a tree.
fn read_tree(output: &str, builder: &mut RunBuilder) -> bool {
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
            builder.add_result(Name::in_junit(path), outcome);
        }
    }
    has_tree
}

/// Parses a tree line such as `│  ├─ adds() ✔` or `| +-- adds() [OK]`.
fn node(line: &str) -> Option<(usize, &str, Outcome)> {
    let branch = line.trim_start_matches(['│', '|', ' ']);
    let text = ["├─ ", "└─ ", "+-- ", "'-- "]
        .iter()
        .find_map(|connector| branch.strip_prefix(connector))?;
    let marked =
        MARKS.iter().filter_map(|(mark, outcome)| Some((text.split_once(mark)?.0, *outcome)));
    let (title, outcome) = marked.min_by_key(|(title, _)| title.len())?;
    // Slow tests and groups are timed.
    let untimed = title.strip_suffix(" ms").and_then(|title| title.rsplit_once(' '));
    let indent = line.chars().count() - branch.chars().count();
    Some((indent, untimed.map_or(title, |(title, _)| title), outcome))
}
