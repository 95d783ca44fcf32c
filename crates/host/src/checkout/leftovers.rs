//! Keeps files that earlier commands left in a checkout from affecting a check's result.
//!
//! A checkout keeps its build output, but only that of accepted commits. What a failed try or
//! rejected work wrote is found by its change time, and removed.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_manifest_or_lock;
use dualloop_gates::build::outputs::{Outdated, outdated_by};
use dualloop_gates::check::{CommandOutput, Freshness};
use serde::{Deserialize, Serialize};

use super::Checkout;
use super::setup::{ChangeTime, change_time, path_and_parents};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// Folders that package managers fill. A virtual environment is known by its `pyvenv.cfg`.
const DEPENDENCY_FOLDERS: &[&str] =
    &[".bundle", ".pixi", ".terraform", ".yarn", "Pods", "node_modules"];
/// Folders that package managers fill, if they lie beside a manifest. Elsewhere builds use these
/// names too.
const DEPENDENCY_FOLDERS_BESIDE_MANIFEST: &[&str] = &["deps", "vendor"];
/// The package manager's hidden folders in `node_modules`. Others hold generated code or caches.
const HIDDEN_PACKAGE_FOLDERS: &[&str] = &[".bin", ".bun", ".deno", ".pnpm", ".store"];

/// A time by the file system's clock, which is the one that sets the files' timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct DiskTime(ChangeTime);

/// Records which commit produced a clean checkout's untracked files.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Built {
    /// The latest accepted commit, and a time. Files written from then on are not its output.
    accepted: Option<(ObjectId, DiskTime)>,
    /// A later one that may yet be rejected. It is not stored, so a crash takes it back.
    #[serde(skip)]
    provisional: Option<(ObjectId, DiskTime)>,
    /// Whether no command has run since that commit was accepted.
    #[serde(skip)]
    is_settled: bool,
}

impl Built {
    fn latest(&self) -> Option<&(ObjectId, DiskTime)> {
        self.provisional.as_ref().or(self.accepted.as_ref())
    }
}

/// An untracked file or empty folder.
struct Leftover {
    place: PathBuf,
    /// Its path from the checkout's root, if it lies in the checkout.
    path: Option<RepoPath>,
    written: DiskTime,
    is_dependency: bool,
}

impl Checkout {
    pub(super) fn now(&self) -> Result<DiskTime> {
        let clock = self.private.join("clock");
        files::overwrite(&clock, b"now").doing("write", &clock)?;
        Ok(DiskTime(change_time(&clock).unwrap_or_default()))
    }

    /// Prepares a clean checkout for that commit. Returns the `setup` that failed.
    pub(super) fn prepare_with(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>> {
        let is_settled = std::mem::take(&mut self.provisioned.built.is_settled);
        let mut generated = Vec::new();
        match self.provisioned.built.latest().cloned().filter(|_| self.is_populated()) {
            None => self.wipe()?,
            Some((accepted, since)) => {
                if !is_settled {
                    generated = self.remove_written_since(since)?;
                }
                let outdated = match freshness {
                    Freshness::Any => Outdated::Nothing,
                    Freshness::Warm | Freshness::Exact => self.outdated(&accepted, commit)?,
                    Freshness::Cold => self.outdated(&accepted, commit)?.max(Outdated::BuildOutput),
                };
                let needs_set_up = freshness >= Freshness::Exact && !self.has_set_up(commit)?;
                generated.extend(self.remove_outdated(outdated, needs_set_up)?);
            }
        }
        self.prepare_restoring(commit, &generated)
    }

    /// Prepares the checkout, and does so again from scratch if `setup` does not restore the
    /// `generated` files. An installer that finds its packages in place may skip the steps that
    /// generate them.
    fn prepare_restoring(
        &mut self,
        commit: &ObjectId,
        generated: &[PathBuf],
    ) -> Result<Option<CommandOutput>> {
        let failure = self.prepare(commit)?;
        if generated.iter().all(|place| place.symlink_metadata().is_ok()) {
            return Ok(failure);
        }
        self.wipe()?;
        self.prepare(commit)
    }

    /// Keeps what was built here for that commit, up to `until`, or else up to now. It stays
    /// provisional until it is [settled](Self::settle).
    pub(super) fn accept(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
        until: Option<DiskTime>,
    ) -> Result<()> {
        let mut source = commit.clone();
        // After a `Stale` check of an older commit, the newer one's output is still there.
        if let Some((newer, _)) = self.provisioned.built.latest()
            && freshness == Freshness::Any
        {
            if self.outdated(commit, newer)? != Outdated::Nothing {
                return Ok(());
            }
            source = newer.clone();
        }
        let accepted = Some((source, until.map_or_else(|| self.now(), Ok)?));
        let built = &mut self.provisioned.built;
        (built.provisional, built.is_settled) = (accepted, until.is_none());
        Ok(())
    }

    /// Keeps the provisional build output for good, or has the next `prepare_with` remove it.
    pub(super) fn settle(&mut self, is_accepted: bool) -> Result<()> {
        let built = &mut self.provisioned.built;
        match built.provisional.take() {
            Some(provisional) if is_accepted => built.accepted = Some(provisional),
            Some(_) => built.is_settled = false,
            None => return Ok(()),
        }
        self.save_notes()
    }

    /// Records that a command is about to write here.
    pub(super) fn mark_used(&mut self) {
        self.provisioned.built.is_settled = false;
    }

    /// Prepares a slot for a second try: removes what was written since it was last prepared, and
    /// makes sure that `setup` has run on exactly this tree.
    pub(crate) fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        let mut generated = Vec::new();
        // A node that was restarted does not know when the slot was prepared.
        if self.is_populated() && self.prepared != DiskTime::default() {
            generated = self.remove_written_since(self.prepared)?;
        }
        if !self.has_set_up(commit)? {
            self.forget_set_up();
        }
        self.prepare_restoring(commit, &generated)
    }

    /// The tracked files that commands have changed since the checkout was prepared.
    pub(super) fn rewritten(&self) -> Result<BTreeSet<RepoPath>> {
        let modified = self.git(&["ls-files", "-z", "--modified"]).paths()?;
        // Git also lists a file whose line endings it would convert.
        let was_written = |path: &RepoPath| {
            change_time(&self.files.join(path.as_str()))
                .is_none_or(|t| DiskTime(t) >= self.prepared)
        };
        Ok(modified.iter().map(|path| path.name()).filter(was_written).collect())
    }

    /// The tracked files that `setup` changed when it last ran, other than lock files.
    pub(super) fn rewritten_by_set_up(&self) -> &BTreeSet<RepoPath> {
        &self.provisioned.installed.rewritten
    }

    pub(super) fn is_populated(&self) -> bool {
        files::is_folder(&self.files) && files::exists(self.index())
    }

    /// Which of the output that was built at `from` is out of date at `to`.
    fn outdated(&self, from: &ObjectId, to: &ObjectId) -> Result<Outdated> {
        if !self.repo.has(from.as_str())? {
            return Ok(Outdated::Dependencies);
        }
        let changes = self.repo.changes(from, to)?;
        let outdated = changes.iter().map(|change| {
            let outdated = outdated_by(&change.path.name(), change.new.is_none());
            // A new manifest removes no package, so the installed dependencies stay valid.
            if change.old.is_some() { outdated } else { outdated.min(Outdated::BuildOutput) }
        });
        Ok(outdated.max().unwrap_or(Outdated::Nothing))
    }

    fn remove_written_since(&mut self, since: DiskTime) -> Result<Vec<PathBuf>> {
        // What a service remembers of those commands cannot be removed in any other way.
        self.end_services()?;
        let leftovers = self.leftovers()?;
        // `setup` cannot be trusted to repair one file, so all that it made in that folder goes.
        let root = |leftover: &Leftover| {
            let roots = &self.provisioned.installed.roots;
            let path = leftover.path.as_ref().filter(|_| self.is_from_set_up(leftover))?;
            path_and_parents(path).find(|path| roots.contains(path))
        };
        let damaged: BTreeSet<_> =
            leftovers.iter().filter(|l| l.written > since).flat_map(root).collect();
        let should_remove = |leftover: &&Leftover| match root(leftover) {
            Some(root) => damaged.contains(&root),
            None => leftover.written >= since,
        };
        let (to_remove, kept) = leftovers.iter().partition(should_remove);
        self.remove_all(to_remove, kept)
    }

    fn remove_outdated(&mut self, outdated: Outdated, needs_set_up: bool) -> Result<Vec<PathBuf>> {
        if outdated == Outdated::Nothing && !needs_set_up {
            return Ok(Vec::new());
        }
        self.end_services()?;
        let leftovers = self.leftovers()?;
        let should_remove = |leftover: &&Leftover| match outdated {
            Outdated::Nothing => !leftover.is_dependency && self.is_from_set_up(leftover),
            Outdated::BuildOutput => !leftover.is_dependency,
            Outdated::Dependencies => true,
        };
        let (to_remove, kept) = leftovers.iter().partition(should_remove);
        if needs_set_up {
            self.forget_set_up();
        }
        self.remove_all(to_remove, kept)
    }

    /// Removes the leftovers in `to_remove`. If installed packages are kept, returns the removed
    /// files that `setup` had generated.
    fn remove_all(
        &mut self,
        to_remove: Vec<&Leftover>,
        kept: Vec<&Leftover>,
    ) -> Result<Vec<PathBuf>> {
        let keeps_packages = kept.iter().any(|leftover| leftover.is_dependency);
        let is_generated = |leftover: &&&Leftover| {
            keeps_packages
                && !leftover.is_dependency
                && leftover.place.extension().is_none_or(|extension| extension != "pyc")
                && self.is_from_set_up(leftover)
        };
        let generated = to_remove.iter().filter(is_generated).map(|it| it.place.clone()).collect();
        if to_remove.iter().any(|leftover| self.is_from_set_up(leftover)) {
            self.forget_set_up();
            self.save_notes()?;
        }
        let tmp = self.written_to_tmp()?.unwrap_or_else(|| self.temporary.clone());
        if tmp != self.temporary && to_remove.iter().any(|it| it.place.starts_with(&tmp)) {
            self.unmount();
        }
        for Leftover { place, .. } in to_remove {
            if let Some(folder) = place.parent().filter(|_| files::remove(place).is_err()) {
                files::restore_access(folder);
                files::remove(place)?;
            }
            let is_inside = |folder: &&Path| {
                [&self.files, &self.temporary, &tmp].iter().all(|root| *root != *folder)
            };
            // This stops at the first folder that still holds something.
            _ = place.ancestors().skip(1).take_while(is_inside).try_for_each(fs::remove_dir);
        }
        Ok(generated)
    }

    fn is_from_set_up(&self, leftover: &Leftover) -> bool {
        let installed = &self.provisioned.installed;
        leftover.path.as_ref().is_some_and(|path| {
            installed.made(path, &self.private) || installed.roots.contains(path)
        })
    }

    /// Lists the untracked files and those in the temporary folders, except copies and Cargo's
    /// output.
    fn leftovers(&mut self) -> Result<Vec<Leftover>> {
        let temporary = [self.written_to_tmp()?, Some(self.temporary.clone())];
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let untracked = self.untracked(&["--directory"])?;
        let untracked = untracked.iter().map(|path| self.files.join(path.as_str()).into());
        let temporary = temporary
            .iter()
            .flatten()
            .flat_map(|it| entries(it.as_std_path()))
            .map(|entry| entry.path());
        let mut pending: Vec<(PathBuf, _)> =
            untracked.chain(temporary).map(|p| (p, false)).collect();
        let mut found = Vec::new();
        while let Some((place, is_dependency)) = pending.pop() {
            let Ok(metadata) = place.symlink_metadata() else { continue };
            let inside = metadata.is_dir().then(|| entries(&place)).into_iter().flatten();
            let mut inside: Vec<_> = inside.map(|entry| entry.path()).collect();
            if !inside.is_empty() {
                let holds = |name: &str| inside.iter().any(|entry| entry.ends_with(name));
                let is_dependency = holds("pyvenv.cfg") || holds_packages(&place, is_dependency);
                if holds(".rustc_info.json") {
                    inside.retain(|entry| !is_cargo_output(entry));
                }
                pending.extend(inside.into_iter().map(|entry| (entry, is_dependency)));
                continue;
            }
            let path = place.strip_prefix(&self.files).ok();
            let path = path.map(|path| RepoPath::from_git(path.to_string_lossy()));
            // Each new hard link updates the change time, for example when another slot installs
            // the same package. So use the modification time for such files.
            let written = DiskTime(match metadata.is_file() && metadata.nlink() > 1 {
                true => (metadata.mtime(), metadata.mtime_nsec()),
                false => (metadata.ctime(), metadata.ctime_nsec()),
            });
            if !path.as_ref().is_some_and(|path| self.provisioned.copies.contains_key(path)) {
                found.push(Leftover { place, path, written, is_dependency });
            }
        }
        Ok(found)
    }
}

/// Whether a package manager fills this folder. `is_inside` says whether one fills its parent.
fn holds_packages(folder: &Path, is_inside: bool) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let Some(parent) = folder.parent() else { return false };
    if parent.ends_with("node_modules") && name.starts_with('.') {
        return HIDDEN_PACKAGE_FOLDERS.contains(&&*name);
    }
    let is_manifest = |entry: fs::DirEntry| {
        is_manifest_or_lock(&RepoPath::from_git(entry.file_name().to_string_lossy()))
    };
    is_inside
        || DEPENDENCY_FOLDERS.contains(&&*name)
        || DEPENDENCY_FOLDERS_BESIDE_MANIFEST.contains(&&*name)
            && fs::read_dir(parent).into_iter().flatten().flatten().any(is_manifest)
}

/// Whether this entry of a `target` folder is Cargo's own, which it rebuilds when it must.
fn is_cargo_output(entry: &Path) -> bool {
    entry.ends_with(".rustc_info.json")
        || entry.ends_with("CACHEDIR.TAG")
        || (files::is_folder(entry) && !entry.ends_with("tmp"))
}
