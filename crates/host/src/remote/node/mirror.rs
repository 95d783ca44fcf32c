//! A node's copy of a project: the commits that it was sent, and the `copy` files if those are sent
//! too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::sync::{Arc, Mutex};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::SlotNumber;
use dualloop_core::run::event::Work;

use crate::git::{CHECKOUT_RULES, Repo};
use crate::remote::wire::{Missing, RequiredCommit};
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::sync::locked;

/// The prefix of the refs that hold the latest commit received for each slot, and the latest sent
/// from it.
const HELD: &str = "refs/held";

pub(super) struct Mirror {
    root: Utf8PathBuf,
    repo: Mutex<Option<Arc<Repo>>>,
}

impl Mirror {
    pub(super) fn new(root: &Utf8Path) -> Self {
        Self { root: root.into(), repo: Mutex::default() }
    }

    pub(super) fn repo(&self) -> Result<Arc<Repo>> {
        let mut repo = locked(&self.repo);
        match &*repo {
            Some(repo) => Ok(Arc::clone(repo)),
            // Without this check, git would find a repository in a parent folder.
            None if !files::exists(self.root.join(".git")) => {
                Err(io::Error::from(io::ErrorKind::NotFound)).doing("read", &self.root)
            }
            None => Ok(Arc::clone(repo.insert(Arc::new(Repo::discover(&self.root)?)))),
        }
    }

    fn repo_for(&self, need: &RequiredCommit) -> Result<Arc<Repo>> {
        let mut repo = locked(&self.repo);
        let open = |folder: &Utf8Path| Repo::mirror(folder, &need.commit).map(Arc::new);
        match (&need.submodule, repo.clone().filter(|_| files::exists(self.root.join(".git")))) {
            (Some(path), _) => open(&self.root.join(path.as_str())),
            (None, Some(repo)) => Ok(repo),
            (None, None) => Ok(Arc::clone(repo.insert(open(&self.root)?))),
        }
    }

    pub(super) fn missing(
        &self,
        needs: &[RequiredCommit],
        copies: Option<&str>,
    ) -> Result<Missing> {
        for (position, need) in needs.iter().enumerate() {
            let repo = self.repo_for(need)?;
            if !repo.has(need.commit.as_str())? {
                let held = repo.refs(&[HELD])?.into_iter().map(|held| held.id.to_string());
                return Ok(Missing { commit: Some((position, held.collect())), copies: false });
            }
        }
        let stamp = fs::read_to_string(self.stamp()).ok();
        if stamp.is_some() && copies.is_none() {
            self.remove_copies()?;
        }
        Ok(Missing { commit: None, copies: copies.is_some() && stamp.as_deref() != copies })
    }

    pub(super) fn import_commit(
        &self,
        need: &RequiredCommit,
        notes: &BTreeMap<String, String>,
        slot: SlotNumber,
        bundle: &Utf8Path,
    ) -> Result<()> {
        let repo = self.repo_for(need)?;
        for name in CHECKOUT_RULES {
            let path = repo.common_dir().join(name);
            let old = fs::read_to_string(&path).unwrap_or_default();
            let mut new = notes.get(name).cloned().unwrap_or_default();
            // Keep the old shallow boundaries: history that was never sent stays missing here, even
            // once the supervisor has it.
            if name == "shallow" {
                new = new
                    .lines()
                    .filter(|cut| !old.contains(cut))
                    .fold(old.clone(), |all, cut| all + cut + "\n");
            }
            if new != old {
                files::replace(&path, new)?;
            }
        }
        repo.unbundle(bundle, &format!("{HELD}/for-{slot}"), &need.commit)?;
        repo.merge_packs()
    }

    pub(super) fn bundle(&self, work: &Work, slot: SlotNumber, file: &Utf8Path) -> Result<()> {
        let basis = std::slice::from_ref(&work.base);
        self.repo()?.bundle(&format!("{HELD}/from-{slot}"), &work.commit, basis, file)
    }

    pub(super) fn import_copies(&self, archive: &Utf8Path, stamp: &str) -> Result<()> {
        self.remove_copies()?;
        let unpack = || tar::Archive::new(File::open(archive)?).unpack(&self.root);
        unpack().doing("unpack", archive)?;
        files::replace(&self.stamp(), stamp)
    }

    /// Removes the `copy` files. `git clean` leaves the submodules' mirrors alone.
    fn remove_copies(&self) -> Result<()> {
        self.repo()?.git(&["clean", "-fdxq"]).run()?;
        files::remove(self.stamp())
    }

    fn stamp(&self) -> Utf8PathBuf {
        self.root.join(".git/copies")
    }
}
