//! Turns the user's checkout into a tree, and leaves their files, index and refs as they are.

use std::fs;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_gates::cleanup::junk;

use super::{GitPath, Repo};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;

/// The checkout as it stands.
pub(crate) struct Snapshot {
    /// HEAD, or a commit on top of it that no ref names.
    pub(crate) commit: ObjectId,
    pub(crate) tree: ObjectId,
    /// What is not in it: untracked tool output and repositories, and submodules with changes.
    pub(crate) left_out: Vec<RepoPath>,
}

impl Repo {
    pub(crate) fn snapshot(&self, head: &ObjectId) -> Result<Snapshot> {
        let folder = tempfile::tempdir().doing("create", "a temporary folder")?;
        let (theirs, index) = (self.git_dir().join("index"), folder.path().join("index"));
        // Keep the index's time: git compares it with the entries' to know which to trust.
        let copy = || {
            let modified = theirs.metadata()?.modified()?;
            fs::copy(&theirs, &index)?;
            fs::File::options().write(true).open(&index)?.set_modified(modified)
        };
        files::if_present(copy()).doing("copy", &theirs)?;
        let git = |args: &[&str]| {
            let settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];
            self.git(&settings).env("GIT_INDEX_FILE", &index).args(args)
        };
        let (updated, untracked) = std::thread::scope(|scope| {
            let list = ["ls-files", "-z", "--others", "--exclude-standard"];
            let untracked = scope.spawn(move || self.git(&list).paths());
            (git(&["add", "--update"]).run(), untracked.join())
        });
        updated?;
        let untracked =
            untracked.map_err(|_| Error::Bug("Listing the untracked files".into()))??;

        let (nested, mut new): (Vec<_>, Vec<_>) =
            untracked.into_iter().partition(GitPath::is_folder);
        let names: Vec<_> = new.iter().map(GitPath::name).collect();
        let junk = self.junk(head, &names, &[], &Scope::default())?;
        new.retain(|path| !junk::is_within(&path.name(), &junk));
        if !new.is_empty() {
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
                .input_paths(&new)
                .run()?;
        }
        let mut left_out: Vec<_> = nested.iter().map(GitPath::name).chain(junk).collect();
        if files::exists(self.root().join(".gitmodules")) {
            let changed = git(&["diff-files", "-z", "--name-only", "--ignore-submodules=none"]);
            left_out.extend(changed.paths()?.iter().map(GitPath::name));
        }
        let tree = git(&["write-tree"]).id()?;
        let commit = match tree == self.tree_of(head)? {
            true => head.clone(),
            // It is not stored through our folder in the git directory, which may not exist.
            false => (self.git(&["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", "-p"]))
                .args([head.as_str(), tree.as_str()])
                .by_dualloop()
                .id()?,
        };
        Ok(Snapshot { commit, tree, left_out })
    }
}
