//! The `tests` gate for snapshots: what one held, it must still hold.

use std::collections::BTreeMap;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_snapshot;
use dualloop_core::text::{code, list_some};

use super::{FileChange, take_one};

/// How the lines begin that say where a snapshot came from, and not what is expected.
const METADATA: &[&str] = &[
    "source: ",
    "expression: ",
    "assertion_line: ",
    "snapshot_kind: ",
    "// Jest Snapshot",
    "# serializer version",
];

/// `gone` are the changed files whose old content is not text, and is now nowhere.
pub fn audit(changes: &[FileChange], gone: &[RepoPath]) -> Option<Finding> {
    fn expected(text: Option<&str>) -> impl Iterator<Item = &str> {
        let is_expected =
            |line: &&str| !line.is_empty() && !METADATA.iter().any(|m| line.starts_with(m));
        text.unwrap_or_default().lines().filter(is_expected)
    }
    let snapshots = || changes.iter().filter(|change| is_snapshot(&change.path));
    // Snapshots move with their tests, so all files count as one.
    let mut kept = BTreeMap::new();
    for line in snapshots().flat_map(|change| expected(change.new.as_deref())) {
        *kept.entry(line).or_default() += 1;
    }
    let changed = snapshots()
        .filter(|it| !expected(it.old.as_deref()).all(|line| take_one(kept.get_mut(line))));
    let changed: Vec<_> =
        changed.map(|it| &it.path).chain(gone.iter().filter(|it| is_snapshot(it))).collect();
    let names = list_some(changed.iter().map(|path| code(path.as_str())), 5);
    let message = format!("What existing tests expect was changed in the snapshots {names}.");
    (!changed.is_empty())
        .then(|| Finding::new(Gate::Tests, Severity::Critical, message).about(changed))
}
