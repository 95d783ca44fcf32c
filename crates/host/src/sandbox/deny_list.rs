//! Keeps protected folders out of what is granted.
//!
//! A grant covers all that lies beneath it, with no exceptions. So a folder that holds a protected
//! one is granted entry by entry, and nothing new can be made directly in it.

use camino::{Utf8Path, Utf8PathBuf};

use super::Place;

#[derive(Clone)]
pub(super) struct DenyList {
    protected: Vec<Utf8PathBuf>,
    /// The checkouts' temporary folders. They alone divide nothing, or `/tmp` could never be given.
    temporary: Utf8PathBuf,
}

impl DenyList {
    pub(super) fn new(temporary: &Utf8Path) -> Self {
        Self { protected: Vec::new(), temporary: resolve(temporary) }
    }

    pub(super) fn around<'a>(mut self, folders: impl IntoIterator<Item = &'a Utf8Path>) -> Self {
        self.protected.extend(folders.into_iter().map(resolve));
        self
    }

    pub(super) fn encloses(&self, path: &Utf8Path) -> bool {
        self.protected.iter().chain([&self.temporary]).any(|folder| path.starts_with(folder))
    }

    pub(super) fn divides(&self, folder: &Utf8Path) -> bool {
        self.protected.iter().any(|protected| protected.starts_with(folder))
    }

    /// Makes the places that are missing, and returns the parts of them that may be granted.
    pub(super) fn admit(&self, places: impl Iterator<Item = Place>) -> Vec<Utf8PathBuf> {
        let allowed = places.filter(|place| !self.encloses(&resolve(place.path())));
        // All are made first, so that a divided folder's entries include them.
        let made: Vec<_> = allowed.inspect(Place::make).collect();
        let real = made.iter().flat_map(|place| place.path().canonicalize_utf8());
        real.flat_map(|path| self.carve(path, false)).collect()
    }

    fn carve(&self, path: Utf8PathBuf, is_entry: bool) -> Vec<Utf8PathBuf> {
        if self.encloses(&path) {
            return Vec::new();
        }
        if !(self.divides(&path) || is_entry && self.temporary.starts_with(&path)) {
            return vec![path];
        }
        let entries = path.read_dir_utf8().into_iter().flatten().flatten();
        let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        real.flat_map(|entry| self.carve(entry.into_path(), true)).collect()
    }
}

/// The path without links, as far as it exists.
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
