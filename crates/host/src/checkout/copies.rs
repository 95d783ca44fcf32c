//! Keeps a checkout's copies of the user's untracked files in sync with the originals.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Pattern;
use serde::{Deserialize, Serialize};

use super::setup::{ChangeTime, change_time};
use super::{Checkout, python};
use crate::git::{GitPath, Repo};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// The files to copy, as listed when the session began.
pub(super) struct Originals {
    pub(super) paths: BTreeSet<RepoPath>,
    virtualenvs: Vec<Utf8PathBuf>,
}

impl Originals {
    /// Lists the files that `patterns` or `.worktreeinclude` select. Only untracked files count,
    /// since a tracked one comes from the commit.
    pub(super) fn find(repo: &Repo, patterns: &[Pattern]) -> Result<Self> {
        let untracked = || repo.git(&["ls-files", "-z", "--others"]);
        let mut found = Vec::new();
        if !patterns.is_empty() {
            // With no glob, git need not walk through every ignored folder.
            let literals: Option<Vec<_>> = patterns.iter().map(Pattern::literal).collect();
            found = untracked().args(["--"]).args(literals.unwrap_or_default()).paths()?;
            found.retain(|path| patterns.iter().any(|pattern| pattern.matches(&path.name())));
        }
        if repo.root().join(INCLUDE_FILE).is_file() {
            found.extend(untracked().args(["--ignored", "--exclude-from", INCLUDE_FILE]).paths()?);
        }
        found.retain(|path| !path.is_folder() && !path.bytes().starts_with(b".dualloop/"));
        let paths: BTreeSet<_> = found.iter().map(GitPath::name).collect();
        let markers = paths.iter().filter(|path| path.file_name() == python::VIRTUALENV_MARKER);
        let virtualenvs = markers.filter_map(|path| Utf8Path::new(path.as_str()).parent());
        Ok(Self { virtualenvs: virtualenvs.map(Into::into).collect(), paths })
    }

    pub(super) fn contains(&self, path: &RepoPath) -> bool {
        self.paths.contains(path)
    }

    pub(super) fn include_a_virtualenv(&self) -> bool {
        !self.virtualenvs.is_empty()
    }

    fn is_in_virtualenv(&self, path: &RepoPath) -> bool {
        self.virtualenvs.iter().any(|folder| Utf8Path::new(path.as_str()).starts_with(folder))
    }
}

/// The record of one copied file.
#[derive(Serialize, Deserialize)]
pub(super) struct Copied {
    pub(super) original: Version,
    copy: Option<Version>,
    /// Whether `setup` has changed the copy, for example by adding a port to `.env`.
    pub(super) amended: bool,
}

impl Copied {
    pub(super) fn was_edited(&self, file: &Utf8Path) -> bool {
        Version::of(file) != self.copy
    }
}

/// A file's change time and size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version(ChangeTime, u64);

impl Version {
    fn of(path: &Utf8Path) -> Option<Self> {
        Some(Self(change_time(path)?, path.symlink_metadata().ok()?.len()))
    }

    /// The version of an original. For a link to a file, it is the version of that file.
    pub(super) fn of_original(path: &Utf8Path) -> Option<Self> {
        let target = path.is_symlink().then(|| path.canonicalize_utf8().ok()).flatten();
        Self::of(target.as_deref().filter(|target| target.is_file()).unwrap_or(path))
    }
}

impl Checkout {
    /// Replaces stale copies and adds missing ones. The checkout must just have been reset to
    /// `commit`.
    pub(super) fn refresh_copies(&mut self, commit: &ObjectId) -> Result<()> {
        let (config, repo) = (Arc::clone(&self.config), Arc::clone(&self.repo));
        let original = |path: &RepoPath| repo.root().join(path.as_str());
        let is_stale = |(path, copy): &(&RepoPath, &Copied)| {
            !config.is_copied(path)
                || Version::of_original(&original(path)) != Some(copy.original)
                || copy.was_edited(&self.files.join(path.as_str()))
        };
        let stale = self.provisioned.copies.iter().filter(is_stale);
        let stale: Vec<_> = stale.map(|(path, _)| path.clone()).collect();
        for path in &stale {
            self.remove_copy(path, commit)?;
        }
        let missing = |path: &&RepoPath| !self.provisioned.copies.contains_key(path);
        let mut missing: Vec<_> = config.originals.paths.iter().filter(missing).collect();
        // Links come last, so that their targets exist.
        missing.sort_by_cached_key(|path| original(path).is_symlink());
        for path in &missing {
            self.add_copy(path, commit)?;
        }
        if stale.is_empty() && missing.is_empty() { Ok(()) } else { self.save_notes() }
    }

    /// Restores the copies that `setup` changed, so that it starts from the originals each time.
    pub(super) fn restore_amended_copies(&mut self, commit: &ObjectId) -> Result<()> {
        let amended = self.provisioned.copies.values_mut().filter(|copy| copy.amended);
        amended.for_each(|copy| copy.copy = Some(Version(ChangeTime::default(), 0)));
        self.refresh_copies(commit)
    }

    pub(super) fn accept_amended_copies(&mut self) {
        for (path, copy) in &mut self.provisioned.copies {
            let now = Version::of(&self.files.join(path.as_str()));
            (copy.amended, copy.copy) = (now != copy.copy, now);
        }
    }

    fn remove_copy(&mut self, path: &RepoPath, commit: &ObjectId) -> Result<()> {
        if self.provisioned.copies.remove(path).is_some_and(|copy| copy.amended) {
            self.forget_set_up();
        }
        self.clear_path(path, commit).map(drop)
    }

    /// Removes whatever is at `path`, unless the commit has something there. Returns whether the
    /// path is now free.
    fn clear_path(&self, path: &RepoPath, commit: &ObjectId) -> Result<bool> {
        let place = self.files.join(path.as_str());
        let folders = Utf8Path::new(path.as_str()).ancestors().skip(1);
        let mut folders = folders.map(|folder| self.files.join(folder));
        // A link where a folder belongs would lead out of the checkout.
        if folders.any(|folder| files::exists(&folder) && !files::is_folder(&folder))
            || files::exists(&place) && self.repo.has(&format!("{commit}:{path}"))?
        {
            return Ok(false);
        }
        files::remove(place).map(|()| true)
    }

    fn add_copy(&mut self, path: &RepoPath, commit: &ObjectId) -> Result<()> {
        let (from, to) = (self.repo.root().join(path.as_str()), self.files.join(path.as_str()));
        let Some(original) = Version::of_original(&from) else { return Ok(()) };
        if self.clear_path(path, commit)? {
            self.copy(&from, &to, self.config.originals.is_in_virtualenv(path))
                .doing("copy", from)?;
            let copied = Copied { original, copy: Version::of(&to), amended: false };
            self.provisioned.copies.insert(path.clone(), copied);
        }
        Ok(())
    }

    /// Copies one file or link. The copy gets the current time, so that whatever was built from an
    /// older copy is rebuilt.
    fn copy(&self, from: &Utf8Path, to: &Utf8Path, in_virtualenv: bool) -> io::Result<()> {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        if from.is_symlink() {
            let Ok(target) = from.canonicalize_utf8() else {
                return symlink(fs::read_link(from)?, to);
            };
            let inside = target.strip_prefix(self.repo.root()).map(|rest| self.files.join(rest));
            match inside {
                // For example a workspace package in `node_modules`: link to our own copy of it.
                Ok(own) if own.exists() => return symlink(own, to),
                _ if target.is_dir() || in_virtualenv => return symlink(target, to),
                // Copy the content: through a link, a worker would write the user's file.
                _ => {}
            }
        }
        if from.is_file() {
            fs::copy(from, to)?;
            if in_virtualenv {
                python::relocate(to, self.repo.root(), &self.files)?;
            }
        }
        Ok(())
    }
}
