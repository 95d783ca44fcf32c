//! The deny list, which keeps protected folders out of the sandbox's write grants.
//!
//! A grant covers all that lies beneath it, with no exceptions. So a folder that holds a protected
//! one is granted entry by entry, and nothing new can be made directly in it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::files::resolve;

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

    pub(super) fn folders(&self) -> impl Iterator<Item = &Utf8Path> {
        self.protected.iter().chain([&self.temporary]).map(Utf8PathBuf::as_path)
    }

    pub(super) fn holds_protected(&self, folder: &Utf8Path) -> bool {
        self.protected.iter().any(|protected| protected.starts_with(folder))
    }

    /// Creates the places that are missing, and returns the parts of them that may be granted.
    pub(super) fn grantable(&self, places: impl Iterator<Item = Utf8PathBuf>) -> Vec<Utf8PathBuf> {
        let allowed = places.filter(|place| !self.denies(&resolve(place)));
        // All are created first, so that the entries of a split folder include them.
        let made: Vec<_> = allowed.inspect(|place| make_folder(place)).collect();
        let real = made.iter().flat_map(|place| place.canonicalize_utf8());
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

/// Creates a folder that a sandboxed tool expects, and could not create. A failure is ignored: the
/// tool would have failed too, and will report it.
pub(super) fn make_folder(path: &Utf8Path) {
    _ = DirBuilder::new().recursive(true).mode(0o700).create(path);
}

/// Leaves out each path that lies in another.
pub(super) fn outermost(mut paths: Vec<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
