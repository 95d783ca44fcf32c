//! Writes files under `.dualloop/`, and keeps git from seeing them.

use std::io::ErrorKind;

use camino::Utf8Path;

use super::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;

const RETRIES: usize = 5;

/// Writes a file under `.dualloop/`, recreating that folder if a `git clean` has removed it.
pub(crate) fn publish(layout: &Layout, path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    despite_cleaning(|| make_ignored(layout).and_then(|()| files::replace(path, &content)))
}

pub(crate) fn write_gitignore(layout: &Layout) -> Result<()> {
    despite_cleaning(|| make_ignored(layout))
}

/// Writes again if the folder has vanished in the middle of the write.
fn despite_cleaning(write: impl Fn() -> Result<()>) -> Result<()> {
    let has_vanished = |result: &Result<()>| matches!(result, Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound);
    (0..RETRIES).map(|_| write()).find(|result| !has_vanished(result)).unwrap_or_else(&write)
}

fn make_ignored(layout: &Layout) -> Result<()> {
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
