//! Keeps what a checkout's commands write to caches and to `/tmp` within that checkout.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{env, fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::digest;

use super::deny_list::{make_folder, outermost};
use super::{Sandbox, TMP, caches, seed};
use crate::sys::error::{Doing, Result};
use crate::sys::files::{self, resolve};
use crate::sys::process::{Namespace, Overlay};

/// One checkout's overlays and caches.
#[derive(Default)]
pub(crate) struct Isolation {
    /// Empty without namespaces.
    pub(crate) overlays: Vec<Overlay>,
    pub(crate) namespace: Option<Arc<Namespace>>,
    /// The variables that move the caches which have no overlay.
    pub(crate) variables: BTreeMap<String, String>,
    /// Changes whenever what `setup` has put in the caches may be gone.
    pub(crate) generation: String,
}

impl Isolation {
    /// The overlay on `/tmp`, if it has one.
    pub(crate) fn tmp(&self) -> Option<&Overlay> {
        self.overlays.iter().find(|overlay| overlay.may_start_empty)
    }
}

/// Fails with the reason if checkouts that are kept in `folder` cannot have overlays.
pub(crate) fn probe_namespaces(folder: &Utf8Path) -> io::Result<()> {
    let existing = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
    let trial = tempfile::tempdir_in(existing)?;
    let folder = trial.path().to_owned().try_into().map_err(io::Error::other)?;
    Namespace::new(&[Overlay { lower: resolve(TMP.into()), folder, may_start_empty: true }])
        .map(drop)
}

impl Sandbox {
    /// Sets up one checkout. Its overlays are kept in `layers`, where no command may write, and its
    /// other caches in `own`.
    pub(crate) fn isolate(&self, layers: &Utf8Path, own: &Utf8Path) -> Result<Isolation> {
        let mut isolation = self.with_overlays(layers)?.unwrap_or_default();
        let has_overlay = |path: &Utf8Path| {
            let mut caches = isolation.overlays.iter().filter(|it| !it.may_start_empty);
            caches.any(|it| path.starts_with(&it.lower))
        };
        let mut variables = BTreeMap::new();
        for cache in &self.caches {
            let Some(name) = cache.variable else { continue };
            if !has_overlay(&cache.folder) {
                let folder = own.join(name.to_lowercase());
                self.seed(name, &folder, &cache.folder).doing("fill", &folder)?;
                variables.extend(caches::variables(name, &folder, &cache.folder));
            } else if !cache.is_found_by_tool() {
                variables.extend(caches::variables(name, &cache.folder, &cache.folder));
            }
        }
        // No file can be linked out of an overlay, and uv would warn of that at each install.
        if isolation.namespace.is_some() && env::var_os("UV_LINK_MODE").is_none() {
            variables.insert("UV_LINK_MODE".into(), "copy".into());
        }
        isolation.generation += &format!("{:?}", variables.keys());
        Ok(Isolation { variables, ..isolation })
    }

    /// Where pnpm is to keep its store. It would move that into a checkout that it cannot link to.
    pub(crate) fn pnpm_store(&self, isolation: &Isolation) -> Option<Utf8PathBuf> {
        let users = || self.caches.iter().find(|cache| cache.variable == Some("PNPM_HOME"));
        let own = isolation.variables.get("PNPM_HOME").map(Utf8Path::new);
        own.or_else(|| Some(&users()?.folder)).map(|home| home.join("store"))
    }

    fn with_overlays(&self, layers: &Utf8Path) -> Result<Option<Isolation>> {
        if !self.is_enforced || self.lacks_namespaces.get().is_some() {
            return Ok(None);
        }
        let overlay = |lower: Utf8PathBuf| Overlay {
            folder: resolve(layers).join(&digest(lower.as_str())[..8]),
            may_start_empty: lower == resolve(TMP.into()),
            lower,
        };
        let overlays: Vec<_> = self.folders_to_overlay().into_iter().map(overlay).collect();
        // Overlays are never synced to disk, so a power cut could leave torn files in them.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let stamp = layers.join("boot");
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&boot) {
            files::remove(layers)?;
            files::replace(&stamp, &boot)?;
        }
        let Ok(namespace) = Namespace::new(&overlays) else {
            _ = self.lacks_namespaces.set(());
            return files::remove(layers).map(|()| None);
        };
        let namespace = Some(Arc::new(namespace));
        Ok(Some(Isolation { overlays, namespace, generation: boot, ..Isolation::default() }))
    }

    fn folders_to_overlay(&self) -> Vec<Utf8PathBuf> {
        let tmp = resolve(TMP.into());
        let may_cover = |folder: &Utf8Path| {
            !self.holds_home(folder)
                && !self.tools_deny_list.denies(folder)
                && !tmp.starts_with(folder)
        };
        let used = self.caches.iter().filter(|cache| may_cover(&cache.folder) && cache.is_used());
        let mut folders = outermost(used.map(|cache| cache.folder.clone()).collect());
        folders.iter().for_each(|folder| make_folder(folder));
        let is_private = self.has_private_tmp
            && !self.deny_list.denies(&tmp)
            && self.home.as_ref() != Some(&tmp);
        folders.extend(is_private.then_some(tmp));
        folders.retain(|folder| folder.is_dir());
        folders
    }

    /// Creates a cache from the user's, once. It is moved into place whole, in case of a crash.
    fn seed(&self, variable: &str, own: &Utf8Path, users: &Utf8Path) -> io::Result<()> {
        if files::exists(own) || !users.exists() {
            return Ok(());
        }
        let draft = own.with_extension("draft");
        files::remove(&draft).map_err(io::Error::other)?;
        fs::create_dir_all(&draft)?;
        seed::fill(variable, &draft, users, &self.root)?;
        fs::rename(draft, own)
    }
}
