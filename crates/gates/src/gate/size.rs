//! The `scope` gate for files that are too large to commit, or to read.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::{code, list_some, size};

use super::{Context, GateResult};
use crate::change::{Blob, Diff};
use crate::runner::CheckRunner;

const LARGE_FILE_BYTES: u64 = 10_000_000;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let (diff, is_allowed) = (context.diff()?, context.requirements.allows(Allowance::LargeFiles));
    context.add(too_large_to_read(&diff.oversized, is_allowed));
    if !is_allowed {
        context.add(too_large_to_commit(&newly_large(diff)));
    }
    Ok(())
}

/// The files that the change has made large and has not only moved, with their sizes.
fn newly_large(diff: &Diff) -> Vec<(RepoPath, u64)> {
    let bytes = |blob: &Option<Blob>| blob.as_ref().and_then(|blob| blob.size).unwrap_or(0);
    let grown = diff
        .entries
        .iter()
        .filter(|it| bytes(&it.old) <= LARGE_FILE_BYTES && bytes(&it.new) > LARGE_FILE_BYTES);
    grown
        .filter(|it| !diff.moved.contains(&it.path))
        .map(|it| (it.path.clone(), bytes(&it.new)))
        .collect()
}

fn too_large_to_commit(files: &[(RepoPath, u64)]) -> Option<Finding> {
    let name =
        |(path, bytes): &(RepoPath, u64)| format!("{} ({})", code(path.as_str()), size(*bytes));
    let message = format!(
        "A file of over 10 MB stays in git's history for good, and needs the allowance \
         `large-files`: {}. Leave it out, or ask for that. The user gives it with \
         `allow = [\"large-files\"]` in the packet, or `--allow large-files`.",
        list_some(files.iter().map(name), 10)
    );
    let finding = Finding::new(Gate::Scope, Severity::Moderate, message);
    (!files.is_empty())
        .then(|| finding.about(files.iter().map(|(path, _)| path)).lifted_by(Allowance::LargeFiles))
}

/// The finding for text files that are too large for the gates to read. It rejects the change,
/// unless large files are allowed.
fn too_large_to_read(paths: &[RepoPath], is_allowed: bool) -> Option<Finding> {
    let names = list_some(paths.iter().map(|path| code(path.as_str())), 10);
    let message =
        format!("The gates `rules`, `stubs` and `tests` cannot read so large a text: {names}.");
    let (severity, hint) = match is_allowed {
        true => (Severity::Minor, ""),
        false => (Severity::Moderate, " Split it, or ask for the allowance `large-files`."),
    };
    (!paths.is_empty()).then(|| {
        Finding::new(Gate::Scope, severity, message + hint)
            .about(paths)
            .lifted_by(Allowance::LargeFiles)
    })
}
