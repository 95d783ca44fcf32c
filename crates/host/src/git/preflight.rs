//! Checks at the start of a session for problems that would otherwise show only after workers have
//! cost money.

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;

use super::{Git, Repo};
use crate::sys::error::{Error, Result};

/// The oldest supported git, which introduced `merge-tree --write-tree`.
pub(crate) const OLDEST_GIT: (u32, u32) = (2, 38);

impl Repo {
    pub(crate) fn require_checkout_of(&self, commit: &ObjectId) -> Result<()> {
        self.require_recent_git()?;
        self.fetch_missing_files(commit)?;
        self.require_contents(commit)
    }

    pub(crate) fn require_commits_on(&self, commit: &ObjectId) -> Result<()> {
        self.identity()?;
        if self.signs()? {
            self.commit_as_user(&self.tree_of(commit)?, commit, "A trial of the signer")?;
        }
        Ok(())
    }

    /// Fails unless the commit's LFS files and submodules are available. Unlike the rest of the
    /// preflight, this changes nothing.
    pub(crate) fn require_contents(&self, commit: &ObjectId) -> Result<()> {
        self.require_lfs(commit)?;
        self.require_submodules(commit)
    }

    fn require_recent_git(&self) -> Result<()> {
        let (major, minor) = self.version()?;
        if (major, minor) < OLDEST_GIT {
            return Err(Error::Repository(format!(
                "dualloop needs git {}.{} or later, and this is {major}.{minor}.",
                OLDEST_GIT.0, OLDEST_GIT.1
            )));
        }
        Ok(())
    }

    /// The user as author and as committer, each as `Name <email>`.
    pub(super) fn identity(&self) -> Result<&[String; 2]> {
        if let Some(identity) = self.identity.get() {
            return Ok(identity);
        }
        let identity = identity_in(self.root())?;
        Ok(self.identity.get_or_init(|| identity))
    }

    /// Fetches the files that a sparse checkout of a partial clone lacks, since a slot is a full
    /// checkout.
    fn fetch_missing_files(&self, commit: &ObjectId) -> Result<()> {
        let is_promisor =
            |key: &str| key.ends_with(".promisor") || key == "extensions.partialclone";
        if !self.config()?.iter().any(|(key, _)| is_promisor(key)) {
            return Ok(());
        }
        let list = ["rev-list", "--objects", "--no-walk", "--no-object-names", "--missing=print"];
        if !self.git(&list).args([commit.as_str(), "--"]).bytes()?.contains(&b'?') {
            return Ok(());
        }
        // A diff fetches all that it lacks in one request.
        let empty_tree = self.git(&["hash-object", "-t", "tree", "--stdin"]).id()?;
        let diff = ["diff-tree", "-r", "--shortstat", empty_tree.as_str(), commit.as_str()];
        self.git(&diff).run().map_err(|error| {
            Error::Repository(format!(
                "this partial clone lacks files that a slot needs, and cannot fetch them. Make its \
                 remote reachable without a prompt, and try again.\n{error}"
            ))
        })
    }

    /// Fails unless the user's submodules have the recorded commits, since slots are filled from
    /// them.
    fn require_submodules(&self, commit: &ObjectId) -> Result<()> {
        if !self.has(&format!("{commit}:.gitmodules"))? {
            return Ok(());
        }
        for (path, entry) in self.entries(commit)?.iter().filter(|(_, e)| e.is_submodule()) {
            if let Some(submodule) = self.submodule(&path.name())? {
                submodule.require_recorded(&entry.id)?;
                submodule.require_submodules(&entry.id)?;
            }
        }
        Ok(())
    }

    /// Fails unless this submodule has the commit that its parent records for it.
    pub(crate) fn require_recorded(&self, commit: &ObjectId) -> Result<()> {
        self.has(commit.as_str())?.then_some(()).ok_or_else(|| {
            Error::Repository(format!(
                "the submodule {} lacks commit {}. Run `git submodule update --recursive`.",
                self.root(),
                commit.short()
            ))
        })
    }

    /// Fails if the commit uses Git LFS and it is not set up. Workers would see pointers, and large
    /// files would be committed whole.
    fn require_lfs(&self, commit: &ObjectId) -> Result<()> {
        let search = ["grep", "-q", "-E", "^[^#]*[[:space:]]filter=lfs([[:space:]]|$)"];
        let within = [commit.as_str(), "--", ".gitattributes", "*/.gitattributes"];
        if self.git(&search).args(within).env("GIT_LITERAL_PATHSPECS", "0").answer()?.is_none() {
            return Ok(());
        }
        let is_filter = |key: &str| matches!(key, "filter.lfs.process" | "filter.lfs.clean");
        let works = match self.config()?.iter().rfind(|(key, _)| is_filter(key)) {
            Some((_, command)) if command.starts_with("git-lfs") => {
                self.git(&["lfs", "version"]).run().is_ok()
            }
            other => other.is_some(),
        };
        works.then_some(()).ok_or_else(|| {
            Error::Repository(
                "this repository uses Git LFS, which is not set up here. Install git-lfs, and run \
                 `git lfs install`."
                    .into(),
            )
        })
    }
}

/// The author and the committer that git would use in that folder, in a repository or not.
pub(crate) fn identity_in(folder: &Utf8Path) -> Result<[String; 2]> {
    let ask = |variable| {
        let answer = Git::in_folder(folder).args(["var", variable]).output(&[0, 128])?.stdout;
        match String::from_utf8_lossy(&answer).rsplit_once("> ") {
            Some((who, _when)) => Ok(format!("{who}>")),
            None => Err(Error::Repository(
                "git does not know who you are, and commits are made in your name. Run:\n  \
                     git config --global user.name \"Your Name\"\n  \
                     git config --global user.email you@example.com"
                    .into(),
            )),
        }
    };
    Ok([ask("GIT_AUTHOR_IDENT")?, ask("GIT_COMMITTER_IDENT")?])
}
