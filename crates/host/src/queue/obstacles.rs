//! Finds the user's files that a merge would overwrite.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::git::{GitPath, TreeChange};
use crate::sys::files;

/// The paths that `changes` would write, and that hold uncommitted or untracked content.
pub(super) fn obstacles(
    root: &Path,
    changes: &[TreeChange],
    dirty: &[GitPath],
) -> BTreeSet<PathBuf> {
    let dirty: BTreeSet<_> = dirty.iter().collect();
    let tracked: BTreeSet<_> =
        changes.iter().filter(|c| c.old.is_some()).map(|c| c.path.as_path()).collect();
    let obstacle = |change: &TreeChange| {
        let path = change.path.as_path();
        if dirty.contains(&change.path) {
            return Some(path.to_owned());
        }
        let new = change.new.as_ref().filter(|_| change.old.is_none())?;
        // Going down from the root, this is the first thing that is not a folder.
        let end = path
            .ancestors()
            .filter(|step| !files::is_folder(root.join(step)) && step.parent().is_some());
        match end.last() {
            Some(end) => {
                (files::exists(root.join(end)) && !tracked.contains(end)).then(|| end.to_owned())
            }
            None => (!new.is_submodule() && holds_more_than(&tracked, root, path))
                .then(|| path.to_owned()),
        }
    };
    changes.iter().filter_map(obstacle).collect()
}

fn holds_more_than(tracked: &BTreeSet<&Path>, root: &Path, folder: &Path) -> bool {
    fs::read_dir(root.join(folder)).into_iter().flatten().flatten().any(|entry| {
        let path = folder.join(entry.file_name());
        if files::is_folder(entry.path()) {
            holds_more_than(tracked, root, &path)
        } else {
            !tracked.contains(path.as_path())
        }
    })
}
