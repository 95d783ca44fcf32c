//! Shows the folders beside the user's checkout beside ours too, for `../sibling` dependencies.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use camino::Utf8Path;

use super::Checkout;
use super::numbers::owner_of;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// Top-level system folders. They lie beside a checkout such as `/app`, but are not projects.
const SYSTEM_FOLDERS: &[&str] = &[
    "bin", "boot", "dev", "etc", "home", "lib", "lib64", "opt", "proc", "root", "run", "sbin",
    "sys", "tmp", "usr", "var",
];

/// Keeps one link to each neighbour among the checkouts. Files, hidden folders and `node_modules`
/// get none, since tools that search upwards would take them for the project's.
pub(super) fn link(repo: &Repo, layout: &Layout) -> Result<()> {
    let (ours, root) = (layout.checkouts(), repo.root());
    // A node's copy of the repository has no neighbours.
    let Some(theirs) = root.parent().filter(|_| !root.starts_with(layout.scratch())) else {
        return Ok(());
    };
    let names = |folder: &Utf8Path| {
        let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_owned())
    };
    let is_shown = |name: &String| {
        let path = theirs.join(name);
        !(name.starts_with('.') || is_ours(name) || name == "node_modules")
            && (theirs.parent().is_some() || !SYSTEM_FOLDERS.contains(&name.as_str()))
            && path.is_dir()
            && !files::is_same_file(&path, root)
    };
    let mut wanted: BTreeSet<_> = names(theirs).filter(is_shown).collect();
    // Yarn 1 copies such a dependency, and cannot do that through a link. So it gets a copy.
    let lock = fs::read_to_string(root.join("yarn.lock")).unwrap_or_default();
    let is_copied = |name: &str| lock.contains(&format!("file:../{name}\""));
    for name in names(&ours).filter(|name| !is_ours(name)) {
        let is_in_place =
            ours.join(&name).read_link_utf8().is_ok_and(|it| it == theirs.join(&name));
        if !(is_in_place && !is_copied(&name) && wanted.remove(&name)) {
            files::remove(ours.join(name))?;
        }
    }
    wanted.iter().try_for_each(|name| {
        let (original, shown) = (theirs.join(name), ours.join(name));
        files::make_folder(&ours)?;
        match is_copied(name) {
            true => files::copy_folder(&original, &shown, &[".git", "node_modules"]),
            false => symlink(original, &shown),
        }
        .doing("create", &shown)
    })
}

fn is_ours(name: &str) -> bool {
    owner_of(name).is_some() || name == "private"
}

impl Checkout {
    /// Something beside the user's checkout that has no link, and that the command, by its output,
    /// looked for beside this checkout.
    pub(super) fn missed_neighbour(&self, output: &str) -> Option<String> {
        let (theirs, ours) = (self.repo.root().parent()?, self.files.parent()?);
        let ours_as_text = format!("{ours}/");
        let mentions = output.split("../").skip(1).chain(output.split(&ours_as_text).skip(1));
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let names: BTreeSet<_> =
            mentions.filter_map(|s| s.split(|c| !is_in_name(c)).next()).collect();
        // A test in a subfolder says `../src` too.
        let is_missed = |name: &&str| {
            theirs.join(name).exists()
                && [ours, &self.files].iter().all(|folder| !folder.join(name).exists())
                && (theirs.parent().is_some() || !SYSTEM_FOLDERS.contains(name))
        };
        names.into_iter().find(is_missed).map(|name| format!("../{name}"))
    }
}
