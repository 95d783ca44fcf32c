//! Limits what a checkout's commands may read and write.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::path::RepoPath;

use super::Checkout;
use super::copies::Originals;
use super::numbers::owner_of;
use crate::agent::Access;
use crate::git::Repo;
use crate::sandbox::{Isolation, give_private_home};
use crate::store::layout::{self, Layout};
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

/// The folders of all checkouts, with no link in their paths, as the sandbox needs them.
pub(super) struct RealFolders {
    checkouts: Utf8PathBuf,
    temporary: Utf8PathBuf,
}

impl RealFolders {
    pub(super) fn of(layout: &Layout) -> Self {
        let (checkouts, temporary) = (layout.checkouts(), layout.temporary());
        Self { checkouts: files::resolve(&checkouts), temporary: files::resolve(temporary) }
    }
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
        let RealFolders { checkouts, temporary } = &self.config.real;
        let homes = checkouts.join("private/agents");
        let (access, mut own) =
            give_private_home(spec, access, &homes.join(self.number.to_string()), &homes)?;
        let within =
            |real: &Utf8Path, path: &Utf8Path| real.join(path.file_name().unwrap_or_default());
        own.extend((!access.is_read_only).then(|| within(checkouts, &self.files)));
        own.push(within(checkouts, &self.outside));
        own.push(within(temporary, &self.temporary));
        // The agents' homes may hold copies of their logins.
        spec.unreadable.extend(homes.exists().then_some(homes));
        if self.is_clean_checkout() {
            // Work must not pass on a file that only another checkout or the user's has.
            let beside = checkouts.read_dir_utf8().into_iter().flatten().flatten();
            let own = self.outside.file_stem();
            let others =
                beside.filter(|it| owner_of(it.file_name()).is_some_and(|it| Some(it) != own));
            spec.unreadable.extend(others.map(|entry| entry.into_path()));
            spec.unreadable.extend(self.config.python.originals.iter().cloned());
        }
        spec.namespace.clone_from(&isolation.namespace);
        self.config.sandbox.confine(spec, &own, &access, &isolation);
        Ok(())
    }
}
