//! Finds the user's hooks folder, and installs the hooks in one of our checkouts.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;

use super::{COMMIT_MSG, PRE_COMMIT};
use crate::git::Repo;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

const IN_GIT: &str = ".git/hooks";
/// The sections of the user's git settings that hooks do not get, since git would reach the user's
/// remotes or files with them. Hooks get all the others.
const WITHHELD_SETTINGS: &[&str] = &[
    "branch",
    "core",
    "credential",
    "extensions",
    "filter",
    "gc",
    "http",
    "include",
    "includeif",
    "index",
    "lfs",
    "maintenance",
    "remote",
    "submodule",
    "url",
];

pub(super) struct HooksFolder {
    users: Utf8PathBuf,
    /// The folder's path in our checkouts. Relative, unless it lies outside the user's checkout.
    pub(super) ours: Utf8PathBuf,
}

impl HooksFolder {
    /// Finds the hooks folder. `None` if git would run neither hook.
    pub(super) fn find(repo: &Repo, base: &ObjectId) -> Result<Option<Self>> {
        // Skip the last value: it is our override, which keeps git from running hooks.
        let setting = repo.config()?.iter().rev().filter(|(key, _)| key == "core.hookspath").nth(1);
        let usual = repo.common_dir().join("hooks");
        let users = match setting {
            None => usual.clone(),
            Some(_) => {
                let ask = ["config", "-z", "--type=path", "--get-all", "core.hooksPath"];
                let paths = repo.git(&ask).text()?;
                repo.root().join(paths.split_terminator('\0').rev().nth(1).unwrap_or_default())
            }
        };
        let is_usual = users == usual;
        let users = users.canonicalize_utf8().unwrap_or(users);
        let ours = match users.strip_prefix(repo.root()) {
            Ok(inside) if !inside.starts_with(".git") => inside.to_owned(),
            Err(_) if !is_usual => users.clone(),
            _ => IN_GIT.into(),
        };
        let mut has_one = false;
        for name in [PRE_COMMIT, COMMIT_MSG] {
            has_one |= is_executable(&users.join(name))
                || !is_usual && repo.has(&format!("{base}:{}", ours.join(name)))?;
        }
        Ok(has_one.then_some(Self { users, ours }))
    }

    /// The text of the hooks, and of the files that they are links to.
    pub(super) fn text(&self) -> String {
        let of = |name: &str| {
            let file = self.users.join(name);
            let target = file.read_link_utf8().unwrap_or_default();
            format!("{target}\n{}\n", fs::read_to_string(file).unwrap_or_default())
        };
        of(PRE_COMMIT) + &of(COMMIT_MSG)
    }

    /// Copies the folder's untracked files and the user's git settings into the checkout at `root`.
    /// The next reset removes them from its `.git` again.
    pub(super) fn install(&self, repo: &Repo, root: &Utf8Path) -> Result<()> {
        let names: Vec<Utf8PathBuf> = if self.ours == IN_GIT {
            files_in(&self.users).filter(|name| name.extension() != Some("sample")).collect()
        } else if self.ours.is_relative() {
            let untracked = repo.git(&["ls-files", "-z", "--others", "--", self.ours.as_str()]);
            let name = |path: &str| Some(Utf8Path::new(path).strip_prefix(&self.ours).ok()?.into());
            untracked.paths()?.iter().filter_map(|path| name(path.name().as_str())).collect()
        } else {
            Vec::new()
        };
        for name in names {
            let (from, to) = (self.users.join(&name), root.join(&self.ours).join(&name));
            // Through a link, the copy would be written outside the checkout.
            if !to.ancestors().skip(1).take_while(|it| *it != root).any(Utf8Path::is_symlink) {
                files::remove(&to)?;
                copy(&from, &to, repo.root(), root).doing("copy", &from)?;
            }
        }
        let is_shown =
            |key: &str| !WITHHELD_SETTINGS.contains(&key.split('.').next().unwrap_or(key));
        let settings = repo.config()?.iter().filter(|(key, _)| is_shown(key));
        let settings = settings.map(|(key, value)| crate::checkout::config_entry(key, value));
        let config = root.join(".git/config");
        let own = fs::read_to_string(&config).doing("read", &config)?;
        files::replace(&config, own + &settings.collect::<String>())
    }
}

pub(super) fn is_executable(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The files and links beneath a folder, by their paths from there.
fn files_in(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![Utf8PathBuf::new()]);
    while let Some(inner) = pending.pop() {
        for entry in folder.join(&inner).read_dir_utf8().into_iter().flatten().flatten() {
            let list = if files::is_folder(entry.path()) { &mut pending } else { &mut found };
            list.push(inner.join(entry.file_name()));
        }
    }
    found.into_iter()
}

/// Copies a file or a link. A link into the user's checkout is redirected to our own copy of its
/// target, if there is one.
fn copy(from: &Utf8Path, to: &Utf8Path, users: &Utf8Path, ours: &Utf8Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if !from.is_symlink() {
        return if from.is_file() { fs::copy(from, to).map(drop) } else { Ok(()) };
    }
    let Ok(target) = from.canonicalize_utf8() else { return Ok(()) };
    let own = target.strip_prefix(users).map(|inside| ours.join(inside));
    symlink(own.ok().filter(|own| own.exists()).unwrap_or(target), to)
}
