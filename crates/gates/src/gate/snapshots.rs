//! The `tests` gate for snapshots: every line that a snapshot expected must still be expected.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_snapshot;
use dualloop_core::plan::Allowance;
use dualloop_core::text::{code, list_some};

use super::{Context, GateResult};
use crate::change::{Diff, Entry, FileChange, take_one};
use crate::runner::CheckRunner;

/// Prefixes of the lines that describe a snapshot's origin, not its expected value.
const METADATA: &[&str] = &[
    "source: ",
    "expression: ",
    "assertion_line: ",
    "snapshot_kind: ",
    "// Jest Snapshot",
    "# serializer version",
];

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    if !context.requirements.allows(Allowance::TestChanges) {
        let diff = context.diff()?;
        context.add(verify(&diff.texts, &removed_binaries(diff)));
    }
    Ok(())
}

/// The binary files whose old content is no longer in any changed file.
fn removed_binaries(Diff { entries, texts, .. }: &Diff) -> Vec<RepoPath> {
    let kept: BTreeSet<_> = entries.iter().flat_map(|it| &it.new).map(|it| &it.id).collect();
    let is_gone = |(entry, text): &(&Entry, &FileChange)| {
        text.old.is_none() && entry.old.as_ref().is_some_and(|old| !kept.contains(&old.id))
    };
    entries.iter().zip(texts).filter(is_gone).map(|(_, text)| text.path.clone()).collect()
}

/// Finds snapshots that lost expected content. `gone` is the result of [`removed_binaries`].
fn verify(changes: &[FileChange], gone: &[RepoPath]) -> Option<Finding> {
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
    let lines =
        snapshots().filter(|it| changed.contains(&&it.path)).flat_map(FileChange::replaced_lines);
    let finding = Finding::new(Gate::Tests, Severity::Critical, message).with_lines(lines);
    (!changed.is_empty()).then(|| finding.about(changed).lifted_by(Allowance::TestChanges))
}
