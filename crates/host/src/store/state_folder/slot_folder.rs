//! Puts an instance's checkouts where the `slot_folder` setting says.

use std::os::unix::fs::symlink;

use dualloop_core::config::Settings;

use crate::git::Repo;
use crate::store::layout::{CHECKOUTS, Layout};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;
use crate::sys::places::resolve_user_path;

/// If the setting has changed, removes the checkouts, so that they are made again in the new place.
/// That waits for a later run if workers may have files in them.
pub(crate) fn place_checkouts(repo: &Repo, layout: &Layout, settings: &Settings) -> Result<()> {
    let usual = layout.scratch().join(CHECKOUTS);
    let chosen =
        settings.slot_folder.as_ref().map(|it| files::resolve(&resolve_user_path(it, repo.root())));
    if let Some(folder) = chosen.as_ref().filter(|folder| folder.starts_with(repo.root())) {
        return Err(Error::Settings(format!(
            "`slot_folder` is {folder}, within your checkout, where tools that search upwards \
             would find your files. Name a folder outside it, such as `~/slots`."
        )));
    }
    let name = layout.scratch().file_name().unwrap_or_default();
    let wanted = chosen.map_or(usual.clone(), |folder| folder.join(name));
    if wanted == layout.checkouts() || super::busy(layout).is_some() {
        return Ok(());
    }
    files::make_folder(&wanted.with_file_name(""))?;
    // The metadata goes first, so that a crash cannot leave it describing an empty folder.
    [&layout.checkout_metadata(), &layout.checkouts(), &usual]
        .iter()
        .try_for_each(files::remove)?;
    if wanted != usual {
        files::make_folder(layout.scratch())?;
        symlink(wanted, &usual).doing("create", usual)?;
    }
    Ok(())
}
