//! Limits what a checkout's commands may read and write.

use std::sync::Arc;

use camino::Utf8PathBuf;
use dualloop_core::base::path::RepoPath;

use super::copies::Originals;
use super::{Checkout, is_slot};
use crate::agent::Access;
use crate::git::Repo;
use crate::sandbox::{Isolation, give_private_home};
use crate::store::layout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Spec;

/// The `.env` files in the user's checkout that git does not track and `copy` does not list.
pub(super) fn private_dotenv_files(repo: &Repo, copied: &Originals) -> Result<Vec<RepoPath>> {
    let untracked = repo.git(&["ls-files", "-z", "--others", "--directory"]).paths()?;
    let files = untracked.iter().filter(|path| !path.is_folder()).map(|path| path.name());
    let is_dotenv = |name: &str| name.starts_with(".env") || name.ends_with(".env");
    let private = files.filter(|path| is_dotenv(path.file_name()) && !copied.contains(path));
    Ok(private.filter(|path| repo.root().join(path.as_str()).is_file()).collect())
}

impl Checkout {
    /// The checkout's overlays and caches.
    pub(super) fn isolation(&mut self) -> Result<Arc<Isolation>> {
        if let Some(isolation) = &self.isolation {
            return Ok(Arc::clone(isolation));
        }
        // The sandbox can grant access only to paths that exist.
        layout::make_temporary(&self.temporary)?;
        files::make_folder(&self.outside)?;
        let layers = self.private.with_extension("layers");
        let isolation = self.config.sandbox.isolate(&layers, &self.outside.join("caches"))?;
        Ok(Arc::clone(self.isolation.insert(Arc::new(isolation))))
    }

    /// For agents that must be given lists: the folders outside the checkout that a worker may
    /// write, and the places that it may not read.
    pub(crate) fn limits_for_agents(&mut self) -> Result<(Vec<Utf8PathBuf>, Vec<Utf8PathBuf>)> {
        let isolation = self.isolation()?;
        let overlaid = isolation.overlays.iter().map(|overlay| overlay.lower.clone());
        let mut writable = vec![self.outside.clone(), self.temporary.clone()];
        writable.extend(self.config.sandbox.shared_folders().chain(overlaid));
        Ok((writable, self.config.sandbox.hidden_places()))
    }

    /// Puts the command in the sandbox, if there is one.
    pub(super) fn confine(&mut self, spec: &mut Spec, access: &Access) -> Result<()> {
        if !self.config.sandbox.is_enforced() {
            return Ok(());
        }
        let isolation = self.isolation()?;
        let homes = self.agent_homes();
        let (access, mut own) =
            give_private_home(spec, access, &homes.join(self.number.to_string()), &homes)?;
        own.extend([self.files.clone(), self.outside.clone(), self.temporary.clone()]);
        spec.unreadable = self.unreadable();
        spec.namespace.clone_from(&isolation.namespace);
        self.config.sandbox.confine(spec, &own, &access, &isolation);
        Ok(())
    }

    /// The folder of the agents' private homes, which may hold copies of their logins.
    fn agent_homes(&self) -> Utf8PathBuf {
        self.private.with_file_name("agents")
    }

    /// What the checkout's commands may not read, beyond the user's secrets.
    fn unreadable(&self) -> Vec<Utf8PathBuf> {
        let mut places = vec![self.agent_homes()];
        // Work must not pass on a file that only a slot or the user's checkout has.
        if self.is_clean_checkout() {
            let beside = self
                .files
                .parent()
                .into_iter()
                .flat_map(|it| it.read_dir_utf8())
                .flatten()
                .flatten();
            let others = beside.filter(|entry| is_slot(entry.file_name()));
            places.extend(others.map(|entry| entry.into_path()));
            places.extend(self.config.python.originals.iter().cloned());
        }
        places.iter().filter_map(|place| place.canonicalize_utf8().ok()).collect()
    }
}
