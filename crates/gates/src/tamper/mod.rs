//! Finds weakened tests by syntax: the changed files' tests must still expect what they did.
//!
//! Each version of a file is reduced to expectations: a claim, and the suppressions that may keep
//! it from failing a run. Every old expectation must be preserved by a new one, in any test or
//! file.

mod assertion;
mod chain;
mod claim;
mod compare;
mod condition;
mod ctest;
mod declaration;
mod dialect;
mod hollow;
mod inventory;
mod locals;
mod matcher;
mod rework;
mod shell;
mod suppression;
mod test_file;
mod test_set;
mod unparsed;

use std::collections::BTreeSet;

use dualloop_core::base::check::TestChanges;
use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::plan::Allowance;
use dualloop_core::text::{list_some, one_line};

use self::compare::{Loss, LossKind};
use self::test_set::TestSet;
use crate::change::FileChange;
use crate::syntax::is_vendored_or_generated;

const MAX_NAMED_TESTS: usize = 5;

pub struct Comparison {
    /// A test that was only reworked gives a MINOR finding.
    pub findings: Vec<Finding>,
    pub tests: TestChanges,
}

/// Compares the old tests with the new.
pub fn compare(changes: &[FileChange]) -> Comparison {
    let is_own = |change: &&FileChange| !is_vendored_or_generated(&change.path, change.old_text());
    let changes: Vec<_> = changes.iter().filter(is_own).collect();
    let old = TestSet::read(changes.iter().filter_map(|it| Some((&it.path, it.old.as_deref()?))));
    let new = TestSet::read(changes.iter().filter_map(|it| Some((&it.path, it.new.as_deref()?))));
    let (reworked, weakened): (Vec<_>, Vec<_>) = compare::losses(&old, &new)
        .into_iter()
        .partition(|loss| matches!(loss.kind, LossKind::Reworked(_)));
    let findings = [
        report(&weakened, Severity::Critical, "Tests were weakened"),
        ctest::verify(&changes),
        hollow::verify(&old, &new),
        unparsed::verify(&changes, &old.unreadable, &old.syntax_errors),
        report(&reworked, Severity::Minor, "Tests were reworked, and assert no less"),
    ];
    let findings = findings.into_iter().flatten().map(|it| it.lifted_by(Allowance::TestChanges));
    Comparison { findings: findings.collect(), tests: inventory::differences(&old, &new) }
}

fn report(losses: &[Loss], severity: Severity, opening: &str) -> Option<Finding> {
    let mut named = BTreeSet::new();
    let summaries = losses.iter().filter(|loss| named.insert((loss.old.path, &loss.old.test)));
    let message = format!("{opening}: {}.", list_some(summaries.map(summary), MAX_NAMED_TESTS));
    (!losses.is_empty()).then(|| {
        Finding::new(Gate::Tests, severity, message)
            .about(losses.iter().map(|loss| loss.old.path))
            .with_lines(losses.iter().flat_map(quote))
    })
}

fn summary(loss: &Loss) -> String {
    let what = match loss.kind {
        LossKind::Unreadable => "is in a file that became too large or deep to read",
        LossKind::TestRemoved => "was removed",
        LossKind::Removed => "lost an assertion or a case",
        LossKind::Reworked(_) => "asserts in another way",
        LossKind::Changed(_) => "expects something else",
        LossKind::Suppressed(_, suppression) => suppression.description(),
    };
    let expectation = loss.replacement().unwrap_or(loss.old);
    format!("`{}` {what} ({}:{})", one_line(&loss.old.test, 80), expectation.path, expectation.line)
}

fn quote(loss: &Loss) -> impl Iterator<Item = SourceLine> {
    let old = SourceLine::old(loss.old.path, loss.old.line, &loss.old.excerpt);
    let new = loss.replacement().map(|new| SourceLine::new(new.path, new.line, &new.excerpt));
    // An assertion that is skipped may read as it did.
    let is_same = loss.replacement().is_some_and(|new| new.excerpt == loss.old.excerpt);
    (!is_same).then_some(old).into_iter().chain(new)
}
