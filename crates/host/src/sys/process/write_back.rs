//! Inside the shim: passes a renewed login on to the user's own file.
//!
//! A CLI that renames a new file into place replaces our link to that file. The old token is void
//! by then, so this cannot wait for the command's end, or for a supervisor that may be gone.

use std::os::unix::fs::symlink;
use std::{fs, io};

use camino::Utf8Path;

use crate::sys::files;

const MAX_LOGIN_BYTES: u64 = 1 << 20;

/// If `link` has become a file that is newer than `target`, writes that to `target` and restores
/// the link.
pub(super) fn write_back(link: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    let file = files::open_untrusted(link)?;
    if file.metadata()?.modified()? >= target.metadata()?.modified()? {
        let content = files::read_at_most(file, MAX_LOGIN_BYTES)?;
        // A file that is written in place may be incomplete.
        serde_json::from_slice::<serde::de::IgnoredAny>(&content)?;
        files::replace_durably(target, &content).map_err(io::Error::other)?;
    }
    let draft = link.with_extension(format!("link-{}", std::process::id()));
    symlink(target, &draft)?;
    fs::rename(draft, link)
}
