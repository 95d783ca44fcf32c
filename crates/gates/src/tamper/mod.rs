//! The `tests` gate, by syntax: what the changed files' tests expected, they must still expect.
//!
//! Each version of a file is boiled down to checks: a claim, and the obstacles that may keep it
//! from failing a run. Every old check must be kept by a new one, in whichever test or file.

mod assertion;
mod chain;
mod claim;
mod compare;
mod dialect;
mod locals;
mod obstacle;
mod suite;
mod unparsed;

use std::collections::BTreeSet;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::text::{list_some, one_line};

use self::compare::{Comparison, Loss};
use self::suite::Suite;
use crate::change::FileChange;
use crate::syntax::is_foreign;

const NAMED_TESTS: usize = 5;
const QUOTED_LOSSES: usize = 20;

pub fn audit(changes: &[FileChange]) -> Option<Finding> {
    let changes: Vec<_> = changes
        .iter()
        .filter(|change| !is_foreign(&change.path, change.old.as_deref().unwrap_or_default()))
        .collect();
    let old = Suite::read(changes.iter().filter_map(|it| Some((&it.path, it.old.as_deref()?))));
    weakened(&old, &changes).or_else(|| unparsed::audit(&changes, &old.unreadable, &old.garbled))
}

fn weakened(old: &Suite, changes: &[&FileChange]) -> Option<Finding> {
    if old.checks.is_empty() {
        return None;
    }
    let new = Suite::read(changes.iter().filter_map(|it| Some((&it.path, it.new.as_deref()?))));
    let losses = compare::losses(old, &new);

    let mut named = BTreeSet::new();
    let summaries = losses.iter().filter(|loss| named.insert((loss.old.path, &loss.old.test)));
    let message =
        format!("Tests were weakened: {}.", list_some(summaries.map(summary), NAMED_TESTS));
    let evidence: String = losses.iter().take(QUOTED_LOSSES).map(quote).collect();
    (!losses.is_empty()).then(|| {
        Finding::new(Gate::Tests, Severity::Critical, message)
            .about(losses.iter().map(|loss| loss.old.path))
            .with_evidence(evidence)
    })
}

fn summary(loss: &Loss) -> String {
    let what = match loss.fate {
        Comparison::Unreadable => "is in a file that became too large or deep to read",
        Comparison::TestRemoved => "was removed",
        Comparison::Removed => "lost an assertion or a case",
        Comparison::Changed(_) => "expects something else",
        Comparison::Obstructed(_, obstacle) => obstacle.description(),
    };
    let check = loss.successor().unwrap_or(loss.old);
    format!("`{}` {what} ({}:{})", one_line(&loss.old.test, 80), check.path, check.line)
}

fn quote(loss: &Loss) -> String {
    let sides = [('-', Some(loss.old)), ('+', loss.successor())];
    let lines = sides.into_iter().filter_map(|(sign, check)| {
        check.map(|it| format!("{sign} {}:{}: {}\n", it.path, it.line, it.quotation))
    });
    lines.collect()
}
