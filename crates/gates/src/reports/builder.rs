//! Builds a [`TestRun`] from what one reader finds, and has helpers for parsing summary lines.

use std::collections::BTreeSet;

use super::{Counts, Name, Outcome, TestRun};

#[derive(Default)]
pub(super) struct RunBuilder {
    run: TestRun,
    failures: BTreeSet<Name>,
    recognised: bool,
    awaits_summary: bool,
}

impl RunBuilder {
    /// Records that the runner has started, so a summary must follow.
    pub fn begin(&mut self) {
        self.recognised = true;
        self.awaits_summary = true;
    }

    pub fn is_recognised(&self) -> bool {
        self.recognised
    }

    pub fn has_begun(&self) -> bool {
        self.awaits_summary
    }

    pub fn add_summary(&mut self, counts: Counts) {
        self.recognised = true;
        self.awaits_summary = false;
        self.run.counts.add(counts);
    }

    /// Records one test's result. Two tests may have the same name.
    pub fn add_result(&mut self, name: Name, outcome: Outcome) {
        self.run.named.push((name, outcome));
    }

    /// Records a failure, unless the same name is recorded as failed elsewhere.
    pub fn add_failure(&mut self, name: Name) {
        self.failures.insert(name);
    }

    pub fn add_failed_subtest(&mut self, name: Name) {
        self.run.failed_subtests.push(name);
    }

    pub fn add_uncounted(&mut self, package: &str) {
        self.run.uncounted.push(package.into());
    }

    pub fn add_load_error(&mut self, what: &str) {
        self.recognised = true;
        self.run.broken.push(what.trim().into());
    }

    pub fn mark_stopped(&mut self) {
        self.run.gave_up = true;
    }

    pub fn mark_crashed(&mut self) {
        self.run.crashed = true;
    }

    pub fn finish(mut self) -> Option<TestRun> {
        if !self.recognised {
            return None;
        }
        let mut run = self.run;
        for name in run.with(Outcome::Failed) {
            self.failures.remove(name);
        }
        run.named.extend(self.failures.into_iter().map(|name| (name, Outcome::Failed)));
        run.named.shrink_to_fit();
        run.broken.sort();
        run.broken.dedup();
        if self.awaits_summary {
            run.crashed = true;
            run.counts.passed = run.counts.passed.max(run.with(Outcome::Passed).count());
            run.counts.failed = run.counts.failed.max(run.with(Outcome::Failed).count());
            run.counts.skipped = run.counts.skipped.max(run.with(Outcome::Skipped).count());
        }
        Some(run)
    }
}

/// The sum of the numbers that stand before these words, as in `2 passed, 1 failed`.
pub(super) fn number_before(summary: &str, labels: &[&str]) -> usize {
    sum(summary, labels, |first, second| (first, second))
}

/// The sum of the numbers that follow these words, as in `Failures: 1, Errors: 0`.
pub(super) fn number_after(summary: &str, labels: &[&str]) -> usize {
    sum(summary, labels, |first, second| (second, first))
}

type NumberAndLabel = for<'a> fn(&'a str, &'a str) -> (&'a str, &'a str);

fn sum(summary: &str, labels: &[&str], order: NumberAndLabel) -> usize {
    let words = summary.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    (words.clone().zip(words.skip(1)))
        .map(|(first, second)| order(first, second))
        .filter(|(_, label)| labels.contains(label))
        .filter_map(|(number, _)| number.parse::<u32>().ok())
        .fold(0, |sum: usize, number| sum.saturating_add(number as usize))
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// The text before the first `mark`, or all of it.
pub(super) fn up_to<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).map_or(text, |(before, _)| before)
}
