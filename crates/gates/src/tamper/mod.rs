//! Finds weakened tests by syntax: the changed files' tests must still expect what they did.
//!
//! Each version of a file is reduced to expectations: a claim, and the suppressions that may keep
//! it from failing a run. Every old expectation must be preserved by a new one, in any test or
//! file.

mod assertion;
mod chain;
mod claim;
mod compare;
mod dialect;
mod locals;
mod suppression;
mod test_set;
mod unparsed;

use std::collections::BTreeSet;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::text::{list_some, one_line};

use self::compare::{Loss, LossKind};
use self::test_set::TestSet;
use crate::change::FileChange;
use crate::syntax::is_vendored_or_generated;

const MAX_NAMED_TESTS: usize = 5;
const MAX_QUOTED_LOSSES: usize = 20;

pub fn verify(changes: &[FileChange]) -> Option<Finding> {
    let changes: Vec<_> = changes
        .iter()
        .filter(|change| {
            !is_vendored_or_generated(&change.path, change.old.as_deref().unwrap_or_default())
        })
        .collect();
    let old = TestSet::read(changes.iter().filter_map(|it| Some((&it.path, it.old.as_deref()?))));
    weakened(&old, &changes)
        .or_else(|| unparsed::verify(&changes, &old.unreadable, &old.syntax_errors))
}

fn weakened(old: &TestSet, changes: &[&FileChange]) -> Option<Finding> {
    if old.expectations.is_empty() {
        return None;
    }
    let new = TestSet::read(changes.iter().filter_map(|it| Some((&it.path, it.new.as_deref()?))));
    let losses = compare::losses(old, &new);

    let mut named = BTreeSet::new();
    let summaries = losses.iter().filter(|loss| named.insert((loss.old.path, &loss.old.test)));
    let message =
        format!("Tests were weakened: {}.", list_some(summaries.map(summary), MAX_NAMED_TESTS));
    let evidence: String = losses.iter().take(MAX_QUOTED_LOSSES).map(quote).collect();
    (!losses.is_empty()).then(|| {
        Finding::new(Gate::Tests, Severity::Critical, message)
            .about(losses.iter().map(|loss| loss.old.path))
            .with_evidence(evidence)
    })
}

fn summary(loss: &Loss) -> String {
    let what = match loss.kind {
        LossKind::Unreadable => "is in a file that became too large or deep to read",
        LossKind::TestRemoved => "was removed",
        LossKind::Removed => "lost an assertion or a case",
        LossKind::Changed(_) => "expects something else",
        LossKind::Suppressed(_, suppression) => suppression.description(),
    };
    let expectation = loss.replacement().unwrap_or(loss.old);
    format!("`{}` {what} ({}:{})", one_line(&loss.old.test, 80), expectation.path, expectation.line)
}

fn quote(loss: &Loss) -> String {
    let sides = [('-', Some(loss.old)), ('+', loss.replacement())];
    let lines = sides.into_iter().filter_map(|(sign, expectation)| {
        expectation.map(|it| format!("{sign} {}:{}: {}\n", it.path, it.line, it.excerpt))
    });
    lines.collect()
}
