//! `man`: prints the manual page, or writes all the pages.

use std::fs;

use camino::Utf8Path;
use dualloop_core::text::count;
use dualloop_host::{Error, Result};

use crate::exit::Exit;
use crate::manual::man;
use crate::term;

pub fn man(folder: Option<&Utf8Path>) -> Result<Exit> {
    let Some(folder) = folder else {
        term::print_bytes(man::whole().as_bytes());
        return Ok(Exit::Success);
    };
    let failed = |path: &Utf8Path, source| Error::Io { action: format!("write {path}"), source };
    fs::create_dir_all(folder).map_err(|source| failed(folder, source))?;
    let pages = man::pages();
    for (name, page) in &pages {
        let path = folder.join(name);
        fs::write(&path, page).map_err(|source| failed(&path, source))?;
    }
    term::info(&format!("Wrote {} to {folder}.", count(pages.len(), "page")));
    Ok(Exit::Success)
}
