//! The pointer file beside a journal, which names its state folder. It is moved and copied with the
//! journal.

use std::fs;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::files;

const NAME: &str = "state-folder.json";
/// A hard link to the pointer, in the state folder. Its link count says whether the original still
/// exists, wherever that has been moved. There is no link if the two are on different file systems.
const LINK: &str = "owner.json";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Pointer {
    pub folder: String,
    /// Where the checkout was when the journal was last written.
    pub root: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
}

impl Pointer {
    pub fn new(repo: &Repo, layout: &Layout) -> Self {
        let folder = layout.scratch().file_name().unwrap_or_default().into();
        Self { folder, root: repo.root().into(), git_dir: repo.git_dir().into() }
    }

    pub fn read(durable: &Utf8Path) -> Option<Self> {
        let pointer: Self = serde_json::from_slice(&fs::read(durable.join(NAME)).ok()?).ok()?;
        // `clean` removes what is in that folder, so it must be a plain name, and not a path.
        (Utf8Path::new(&pointer.folder).file_name() == Some(&pointer.folder)).then_some(pointer)
    }

    pub fn write(&self, layout: &Layout) -> Result<()> {
        let (path, link) = (layout.durable().join(NAME), layout.scratch().join(LINK));
        if Self::read(layout.durable()).as_ref() != Some(self) {
            unlink(layout.scratch())?;
            files::replace_json(&path, self)?;
        }
        if !files::is_same_file(&path, &link) {
            unlink(layout.scratch())?;
            _ = fs::hard_link(path, link);
        }
        Ok(())
    }
}

/// Whether the folder's owner is known to exist, and is not this instance.
pub(super) fn is_linked_elsewhere(folder: &Utf8Path, layout: &Layout) -> bool {
    let link = folder.join(LINK);
    link.metadata().is_ok_and(|link| link.nlink() > 1)
        && !files::is_same_file(&link, &layout.durable().join(NAME))
}

pub(super) fn unlink(folder: &Utf8Path) -> Result<()> {
    files::remove(folder.join(LINK))
}
