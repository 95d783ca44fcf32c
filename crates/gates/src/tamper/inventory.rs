//! Lists the tests that a change adds, changes and removes, for a reader. It judges nothing.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::check::TestChanges;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::one_line;

use super::claim::Claim;
use super::suppression::Suppression;
use super::test_set::TestSet;

type Expected<'a> = BTreeSet<(&'a Claim, &'a BTreeSet<Suppression>)>;
/// What each test expects, by its name and file.
type Tests<'a> = BTreeMap<(&'a str, &'a RepoPath), Expected<'a>>;

pub(super) fn differences(old: &TestSet, new: &TestSet) -> TestChanges {
    let (mut old, mut new) = (tests(old), tests(new));
    let label = |(name, path): (&str, &RepoPath)| one_line(&format!("{path}: {name}"), 200);
    let mut changed = Vec::new();
    new.retain(|test, is| {
        let was = old.remove(test);
        changed.extend(was.as_ref().filter(|was| *was != is).map(|_| label(*test)));
        was.is_none()
    });
    // A test that has only moved to another file is in no list.
    let mut gone: BTreeMap<_, _> = old.iter().map(|(test, was)| ((test.0, was), *test)).collect();
    let added = new.iter().filter(|(test, is)| gone.remove(&(test.0, *is)).is_none());
    let added = added.map(|(test, _)| label(*test)).collect();
    let removed = gone.into_values().map(label).collect();
    TestChanges { added, changed, removed, newly_passing: Vec::new() }
}

fn tests<'a>(set: &'a TestSet) -> Tests<'a> {
    let mut tests = Tests::new();
    for it in set.expectations.iter().filter(|it| it.is_in_test) {
        tests.entry((&it.test, it.path)).or_default().insert((&it.claim, &it.suppressions));
    }
    tests
}
