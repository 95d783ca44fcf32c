//! The deny list, which keeps protected folders out of the sandbox's write grants.
//!
//! A grant covers all that lies beneath it, with no exceptions. So a folder that holds a protected
//! one is granted entry by entry, and nothing new can be made directly in it.

use camino::{Utf8Path, Utf8PathBuf};

use super::Place;

#[derive(Clone)]
pub(super) struct DenyList {
    protected: Vec<Utf8PathBuf>,
    /// The parent of the checkouts' temporary folders. It is denied, but does not by itself cause a
    /// folder above it to be split, or `/tmp` could never be granted.
    temporary: Utf8PathBuf,
}

impl DenyList {
    pub(super) fn new(temporary: &Utf8Path) -> Self {
        Self { protected: Vec::new(), temporary: resolve(temporary) }
    }

    pub(super) fn with_protected<'a>(
        mut self,
        folders: impl IntoIterator<Item = &'a Utf8Path>,
    ) -> Self {
        self.protected.extend(folders.into_iter().map(resolve));
        self
    }

    pub(super) fn denies(&self, path: &Utf8Path) -> bool {
        self.protected.iter().chain([&self.temporary]).any(|folder| path.starts_with(folder))
    }

    pub(super) fn holds_protected(&self, folder: &Utf8Path) -> bool {
        self.protected.iter().any(|protected| protected.starts_with(folder))
    }

    /// Creates the places that are missing, and returns the parts of them that may be granted.
    pub(super) fn grantable(&self, places: impl Iterator<Item = Place>) -> Vec<Utf8PathBuf> {
        let allowed = places.filter(|place| !self.denies(&resolve(place.path())));
        // All are created first, so that the entries of a split folder include them.
        let made: Vec<_> = allowed.inspect(Place::make).collect();
        let real = made.iter().flat_map(|place| place.path().canonicalize_utf8());
        real.flat_map(|path| self.split_grant(path, false)).collect()
    }

    fn split_grant(&self, path: Utf8PathBuf, is_entry: bool) -> Vec<Utf8PathBuf> {
        if self.denies(&path) {
            return Vec::new();
        }
        if !(self.holds_protected(&path) || is_entry && self.temporary.starts_with(&path)) {
            return vec![path];
        }
        let entries = path.read_dir_utf8().into_iter().flatten().flatten();
        let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        real.flat_map(|entry| self.split_grant(entry.into_path(), true)).collect()
    }
}

/// The path with its links resolved, as far as it exists.
pub(super) fn resolve(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Leaves out each path that lies in another.
pub(super) fn outermost(mut paths: Vec<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
