//! Checkpoints: tasks that only run the project's tests. The gates do that anyway, so they need no
//! worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{Item, List};
use crate::text::pattern;

impl Item {
    /// Whether it asks for nothing but a passing suite. One that names particular tests or another
    /// command may ask for more than the checks do, and is ordinary work.
    pub(super) fn is_checkpoint(&self) -> bool {
        static ONLY_TESTS: LazyLock<Regex> = LazyLock::new(|| {
            let tests = r"(the |all |all the )?(full |whole |entire |complete |existing )?(tests|test suite)";
            let confirm = r"(confirm|verify|ensure|check|make sure)( that)?";
            let outcome = r"(it passes|(they|all|all tests|everything)( still)? pass(es)?|(there are )?no regressions)";
            let mend = r"(fix|resolve) (any )?(failures|regressions)";
            let run = format!(r"(re-?)?run {tests}(,? (and|to) ({confirm} {outcome}|{mend}))?");
            pattern(&format!(r"(?i)^\W*({run}|{confirm} {tests}( still)? pass(es)?)\W*$"))
        });
        static NAMED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)^(final )?checkpoint\b[^\n]*\btests pass"));
        // What follows the first paragraph says where in the list it stands.
        let own = self.task.split("\n\n").next().unwrap_or_default();
        !self.tick.is_empty()
            && self.criteria.is_empty()
            && (ONLY_TESTS.is_match(own) || NAMED.is_match(own))
    }
}

impl List {
    /// The open checkpoints before which nothing is open, once the items with these ids are ticked.
    pub fn checkpoints_reached(&self, ids: &[&str]) -> Vec<&str> {
        let open = self.items.iter().filter(|item| !item.is_finished && !ids.contains(&&*item.id));
        open.take_while(|item| item.is_checkpoint()).map(|item| &*item.id).collect()
    }
}

/// What an item waits for, with each of the `checkpoints` replaced by what that waits for.
pub(super) fn waits_past<'a>(
    item: &'a Item,
    checkpoints: &BTreeMap<&str, &'a Item>,
) -> Vec<&'a str> {
    let mut pending: Vec<&str> = item.after.iter().rev().map(String::as_str).collect();
    let (mut seen, mut waits) = (BTreeSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        match checkpoints.get(id) {
            _ if !seen.insert(id) => {}
            Some(checkpoint) => pending.extend(checkpoint.after.iter().rev().map(String::as_str)),
            None => waits.push(id),
        }
    }
    waits
}
