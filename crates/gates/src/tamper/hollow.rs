//! Finds new tests that cannot fail.

use std::collections::BTreeSet;

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::text::{code, list_some, one_line};

use super::claim::Relation;
use super::suppression::Suppression;
use super::test_set::{Expectation, TestSet};

/// Words in the name of a test that has reason to compare something with itself.
const SELF_COMPARISONS: &[&str] = &[
    "cache",
    "consist",
    "determin",
    "equal",
    "_eq",
    "hash",
    "idempot",
    "identi",
    "reflex",
    "repeat",
    "reproduc",
    "same",
    "singleton",
    "stable",
];

pub fn verify(old: &TestSet, new: &TestSet) -> Option<Finding> {
    let known: BTreeSet<_> = old.expectations.iter().map(|it| &it.test).collect();
    let tests = new.expectations.chunk_by(|a, b| (a.path, &a.test) == (b.path, &b.test));
    let is_new = |it: &Expectation| it.is_in_test && !known.contains(&it.test);
    let is_hollow = |test: &&[Expectation]| {
        let mut assertions = test.iter().filter(|it| it.claim.relation != Relation::Case);
        test.iter().all(is_new) && assertions.all(cannot_fail)
    };
    let hollow: Vec<_> = tests.filter(is_hollow).filter_map(<[_]>::first).collect();
    let names = list_some(hollow.iter().map(|it| code(&one_line(&it.test, 80))), 5);
    let message = format!("A new test cannot fail, whatever the code returns: {names}.");
    (!hollow.is_empty()).then(|| {
        Finding::new(Gate::Tests, Severity::Moderate, message)
            .about(hollow.iter().map(|it| it.path))
            .with_lines(hollow.iter().map(|it| SourceLine::new(it.path, it.line, &it.excerpt)))
    })
}

fn cannot_fail(expectation: &Expectation) -> bool {
    let Expectation { claim, suppressions, test, .. } = expectation;
    let has = |wanted| suppressions.contains(&wanted);
    let compares_calls = claim.subject.iter().any(|it| it.is_name())
        && SELF_COMPARISONS.iter().any(|word| test.to_lowercase().contains(word));
    match claim.relation {
        // A skipped test does not claim to guard anything.
        _ if has(Suppression::Skipped) => false,
        Relation::Vacuous => !compares_calls,
        Relation::Runs => claim.subject.iter().all(|it| !it.is_name() || it.word() == "pass"),
        // A failure may well be meant not to be reached.
        Relation::Raises => false,
        _ => has(Suppression::Caught) || has(Suppression::Unreachable),
    }
}
