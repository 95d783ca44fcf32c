//! Prepares the diff of a packet's work for its reviewer.

use std::collections::BTreeSet;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::{Scope, is_lock};
use dualloop_core::run::event::Work;
use dualloop_core::run::prompt::MAX_DIFF_BYTES;

use crate::git::Repo;
use crate::sys::error::Result;

/// The most files in a reviewed diff. With more, the names would not fit on a command line, nor the
/// diff in a model's context.
const MAX_FILES: usize = 1_000;

pub(super) struct ReviewDiff {
    pub(super) diff: String,
    /// The changed files that the diff omits: binary files and lock files.
    pub(super) unshown: Vec<RepoPath>,
}

/// Returns the diff, or why it cannot be reviewed. The diff is never truncated, since a reviewer
/// must not approve what it has not seen.
///
/// The last part of a split packet is reviewed together with the others. `whole` gives the commit
/// at which the split began, and the files of all its parts.
pub(super) fn prepare_diff(
    repo: &Repo,
    work: &Work,
    whole: Option<&(ObjectId, Scope)>,
) -> Result<Result<ReviewDiff, String>> {
    let too_large = |size: String| {
        Ok(Err(format!(
            "Its diff ({size}) is too large to review: the limit is {} kB. Split the packet, or \
             read it yourself with `show --diff` and set `reviewer = \"none\"`.",
            MAX_DIFF_BYTES / 1_000
        )))
    };
    let mut changes = repo.changes(&work.base, &work.commit)?;
    let base = whole.map_or(&work.base, |(began, _)| began);
    if let Some((_, files)) = whole {
        let own: BTreeSet<_> = changes.iter().map(|change| change.path.name()).collect();
        changes = repo.changes(base, &work.commit)?;
        changes.retain(|c| files.contains(&c.path.name()) || own.contains(&c.path.name()));
    }
    if changes.len() > MAX_FILES {
        return too_large(format!("{} files", changes.len()));
    }
    let (mut texts, mut unshown) = (Vec::new(), Vec::new());
    for change in changes {
        let entry = change.new.as_ref().or(change.old.as_ref()).filter(|entry| entry.is_file());
        let is_binary = entry.map_or(Ok(false), |entry| repo.is_binary(&entry.id))?;
        if is_binary || is_lock(&change.path.name()) {
            unshown.push(change.path.name());
        } else {
            texts.push(change.path);
        }
    }
    let mut diff = Vec::new();
    if !texts.is_empty() {
        // `--text`, or an attribute that the worker sets could hide a file.
        let git = repo.git(&["diff-tree", "-r", "-p", "--text", "--find-renames", "--unified=6"]);
        let git = git.args([base.as_str(), work.commit.as_str(), "--"]);
        diff = git.args(texts.iter().map(|path| path.as_path())).bytes()?;
    }
    if diff.len() > MAX_DIFF_BYTES {
        return too_large(format!("{} kB", diff.len() / 1_000));
    }
    Ok(Ok(ReviewDiff { diff: String::from_utf8_lossy(&diff).replace('\0', "␀"), unshown }))
}
