//! Tracks results that a runner prints as an indented tree of groups and tests.

use super::builder::RunBuilder;
use super::{Counts, Name, Outcome};

/// The groups that enclose the current line.
#[derive(Default)]
pub(super) struct Outline<'a> {
    open: Vec<(usize, &'a str)>,
}

impl<'a> Outline<'a> {
    pub fn open(&mut self, indent: usize, title: &'a str) {
        self.open.retain(|(outer, _)| *outer < indent);
        // The depth is capped, because the input controls it and every name repeats its groups.
        if self.open.len() < 16 {
            self.open.push((indent, title));
        }
    }

    pub fn path(&self, indent: usize, title: &'a str) -> Vec<&'a str> {
        let groups = self.open.iter().filter(|(outer, _)| *outer < indent);
        groups.map(|(_, group)| *group).chain([title]).collect()
    }
}

/// A tree in which a group's own result follows those of its tests, as in TAP.
#[derive(Default)]
pub(super) struct Subtests<'a> {
    pub outline: Outline<'a>,
    pub counts: Counts,
    last_indent: usize,
    /// The indent of the latest failed result, which tells whether a group contains a failure.
    failure_at: Option<usize>,
}

impl<'a> Subtests<'a> {
    pub fn result(
        &mut self,
        indent: usize,
        title: &'a str,
        outcome: Outcome,
        builder: &mut RunBuilder,
    ) {
        let is_group = std::mem::replace(&mut self.last_indent, indent) > indent;
        let holds_failure = self.failure_at.is_some_and(|inner| inner > indent);
        if outcome == Outcome::Failed {
            self.failure_at = Some(indent);
        }
        if is_group && (outcome != Outcome::Failed || holds_failure) {
            return;
        }
        // Node reports a file as one test if it reports none of its own.
        let file = title.rsplit('/').next().filter(|_| indent == 0 && is_script(title));
        if let (Some(file), Outcome::Failed) = (file, outcome) {
            return builder.add_load_error(file);
        }
        self.counts.tally(outcome);
        builder
            .add_result(Name::nested(&self.outline.path(indent, file.unwrap_or(title))), outcome);
    }
}

fn is_script(title: &str) -> bool {
    (title.starts_with('/') || !title.contains(' '))
        && matches!(title.rsplit_once('.'), Some((_, "js" | "cjs" | "mjs" | "ts" | "cts" | "mts")))
}

pub(super) fn indented(line: &str) -> (usize, &str) {
    let text = line.trim_start();
    (line.len() - text.len(), text.trim_end())
}

/// Drops a closing `(12 ms)`, `(0.3ms)` or `(5.1 s)`.
pub(super) fn untimed(title: &str) -> &str {
    let is_time = |text: &str| {
        text.strip_suffix("s)")
            .is_some_and(|time| time.trim_end_matches(['m', ' ']).parse::<f64>().is_ok())
    };
    title.rsplit_once(" (").filter(|(_, time)| is_time(time)).map_or(title, |(title, _)| title)
}
