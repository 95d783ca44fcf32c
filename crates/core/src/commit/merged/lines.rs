//! Whether a commit makes a known change to a file, or undoes it, among other edits.
//!
//! It counts lines and ignores their positions, since a squash or a revert applies a change to a
//! file that has changed since.

use std::collections::BTreeMap;

type Counts<'a> = BTreeMap<&'a str, i64>;

/// The text of one file before and after a commit. A file that does not exist is empty.
pub struct FileEdit<'a> {
    before: Counts<'a>,
    after: Counts<'a>,
}

impl<'a> FileEdit<'a> {
    pub fn new(before: &'a str, after: &'a str) -> Self {
        let count = |text: &'a str| {
            let mut counts = Counts::new();
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                *counts.entry(line).or_default() += 1;
            }
            counts
        };
        Self { before: count(before), after: count(after) }
    }

    /// Whether `change` is in the file after this edit.
    pub fn makes(&self, change: &Self) -> bool {
        self.reaches(change, 1, &change.after)
    }

    /// Whether this edit removes `change` from the file. Rewording its lines does not count.
    pub fn undoes(&self, change: &Self) -> bool {
        let only_added = change.differences().all(|(_, delta)| delta > 0);
        let is_new = |(line, delta): (&str, i64)| delta > 0 && !change.before.contains_key(line);
        self.reaches(change, -1, &change.before) && !(only_added && self.differences().any(is_new))
    }

    fn reaches(&self, change: &Self, direction: i64, goal: &Counts) -> bool {
        let is_reached = |(line, delta): (&str, i64)| {
            count(&self.after, line) == count(goal, line)
                || self.delta(line) * direction * delta.signum() >= delta.abs()
        };
        change.differences().next().is_some() && change.differences().all(is_reached)
    }

    fn delta(&self, line: &str) -> i64 {
        count(&self.after, line) - count(&self.before, line)
    }

    fn differences(&self) -> impl Iterator<Item = (&'a str, i64)> {
        let gone = self.before.keys().filter(|line| !self.after.contains_key(*line));
        let lines = self.after.keys().chain(gone);
        lines.map(|&line| (line, self.delta(line))).filter(|&(_, delta)| delta != 0)
    }
}

fn count(counts: &Counts, line: &str) -> i64 {
    counts.get(line).copied().unwrap_or(0)
}

/// Whether most of the lines that `change` added turn up in these edits of other files.
pub fn has_moved(change: &[FileEdit], elsewhere: &[FileEdit]) -> bool {
    let added = change.iter().flat_map(FileEdit::differences).filter(|&(_, delta)| delta > 0);
    let (moved, gone): (Vec<_>, Vec<_>) =
        added.partition(|(line, _)| elsewhere.iter().any(|edit| edit.delta(line) > 0));
    !moved.is_empty() && moved.len() >= gone.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_recognised_among_other_edits() {
        let change = FileEdit::new("a\nb\n}\n", "a\nc\n}\n}\n");
        assert!(FileEdit::new("x\n}\na\nb\n}\n", "x\n}\na\nc\n}\n}\ny\n").makes(&change));
        assert!(!FileEdit::new("a\nb\n}\n", "a\nb\nc\n}\n}\n").makes(&change));
        assert!(FileEdit::new("x\n}\na\nc\n}\n}\n", "x\n}\na\nb\n}\ny\n").undoes(&change));
    }

    #[test]
    fn an_added_line_that_is_reworded_is_not_undone() {
        let change = FileEdit::new("a\n", "a\nb\n");
        assert!(FileEdit::new("a\nb\nc\n", "a\nc\n").undoes(&change));
        assert!(!FileEdit::new("a\nb\n", "a\nbetter\n").undoes(&change));
    }
}
