//! The label file in a state folder, which says which repository it belongs to.

use std::fs;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::RunId;
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::files;

const NAME: &str = "label.json";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Label {
    /// Where its repository was when it last used the folder.
    pub git_dir: Utf8PathBuf,
    /// The run whose workers may have files here that are not yet saved.
    pub busy: Option<RunId>,
    /// The [`stamp`] of that git directory. Older labels have none, and no `instance`.
    #[serde(default)]
    pub stamp: Option<String>,
    #[serde(default)]
    #[serde(rename = "site")]
    pub instance: Option<String>,
    /// The folder's journal has lost track of it, so it is never used again.
    #[serde(default)]
    pub is_set_aside: bool,
}

impl Label {
    pub fn new(repo: &Repo, layout: &Layout, busy: Option<RunId>) -> Self {
        let (git_dir, instance) = (repo.git_dir(), layout.instance().map(Into::into));
        Self { git_dir: git_dir.into(), busy, stamp: stamp(git_dir), instance, is_set_aside: false }
    }

    pub fn read(folder: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(NAME)).ok()?).ok()
    }

    pub fn write(&self, folder: &Utf8Path) -> Result<()> {
        files::replace_json(&folder.join(NAME), self)
    }

    /// The state folders of all of the user's repositories.
    pub fn all(layout: &Layout) -> impl Iterator<Item = (Utf8PathBuf, Self)> + use<> {
        let all = layout.scratch().parent().and_then(|parent| parent.read_dir_utf8().ok());
        let folders = all.into_iter().flatten().flatten().map(camino::Utf8DirEntry::into_path);
        folders.filter_map(|folder| Self::read(&folder).map(|label| (folder, label)))
    }
}

/// An identity for a folder. It stays the same when the folder is renamed, and differs for a copy
/// or a new folder at the same path.
pub(super) fn stamp(folder: &Utf8Path) -> Option<String> {
    let found = folder.metadata().ok()?;
    // Inode numbers are reused at once, and a device number may change with a reboot.
    let created = found.created().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
    Some(format!("{} {}", found.ino(), created.unwrap_or_default()))
}
