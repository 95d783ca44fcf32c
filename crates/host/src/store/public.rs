//! Writes files under `.dualloop/`, and keeps git from seeing them.

use camino::Utf8Path;

use super::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// Writes a file under `.dualloop/`, recreating that folder if a `git clean` has removed it.
pub(crate) fn publish(layout: &Layout, path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_gitignore(layout)?;
    files::replace(path, content)
}

pub(crate) fn write_gitignore(layout: &Layout) -> Result<()> {
    let ignore = layout.public().join(".gitignore");
    if ignore.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    // A checkout that has just been moved must not be made again at its old path.
    if layout.is_for_replays() || layout.root().exists() {
        files::make_folder(layout.public())?;
    }
    // Written in place: a temporary file here would show in `git status` after a crash.
    std::fs::write(&ignore, "*\n").doing("write", ignore)
}
