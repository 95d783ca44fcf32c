//! The `scope` gate: a packet changes its own files and no others.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_core::text::{code, list_some};

const MAX_NAMED: usize = 20;

fn names(paths: &[RepoPath]) -> String {
    list_some(paths.iter().map(|path| code(path.as_str())), MAX_NAMED)
}

/// The findings for out-of-scope changes: edits to `tracked` files, and `new` files.
pub fn out_of_scope(tracked: &[RepoPath], new: &[RepoPath]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !tracked.is_empty() {
        let names = names(tracked);
        let message = format!("Changes outside the packet's files were put back: {names}.");
        findings.push(Finding::new(Gate::Scope, Severity::Moderate, message).about(tracked));
    }
    if !new.is_empty() {
        let names = names(new);
        let message = format!("New files outside the packet's files were removed: {names}.");
        findings.push(Finding::new(Gate::Scope, Severity::Minor, message));
    }
    findings
}

/// The finding for a change that is judged as it stands, so that nothing is put back.
pub fn beyond(scope: &Scope, changed: impl Iterator<Item = RepoPath>) -> Option<Finding> {
    let outside: Vec<_> = changed.filter(|path| !scope.contains(path)).collect();
    let message = format!("It changes files outside those given: {}.", names(&outside));
    let finding = Finding::new(Gate::Scope, Severity::Moderate, message).about(&outside);
    (!outside.is_empty()).then_some(finding)
}

/// The finding for an edit to the task list. Agents tick their own box out of habit, so it is minor
/// and costs no attempt.
pub fn ticked(list: RepoPath) -> Finding {
    let message =
        format!("Its change to {} was put back: the supervisor ticks it.", names(&[list]));
    Finding::new(Gate::Scope, Severity::Minor, message)
}

/// The finding for files that the packet names but git ignores, so they cannot be committed.
pub fn ignored(paths: &[RepoPath]) -> Option<Finding> {
    let message = format!("Git ignores {}, so it cannot be committed.", names(paths));
    (!paths.is_empty()).then(|| Finding::new(Gate::Scope, Severity::Moderate, message).about(paths))
}

/// The files that a worker wrote inside submodules.
#[derive(Debug, Default)]
pub struct SubmoduleEdits {
    pub changed: Vec<RepoPath>,
    pub new: Vec<RepoPath>,
}

/// The findings for edits inside submodules. They cannot land, since a commit holds only a
/// submodule's hash.
pub fn in_submodules(edits: SubmoduleEdits, scope: &Scope) -> Vec<Finding> {
    let (mut lost, outside): (Vec<_>, Vec<_>) =
        edits.new.into_iter().partition(|path| scope.contains(path));
    lost.extend(edits.changed);
    let mut findings = out_of_scope(&[], &outside);
    if !lost.is_empty() {
        let names = names(&lost);
        let message =
            format!("Changes inside a submodule cannot land, and were put back: {names}.");
        findings.push(Finding::new(Gate::Scope, Severity::Moderate, message).about(lost));
    }
    findings
}
