//! The `.git` that workers and checks see.
//!
//! It shares the user's objects as alternates, so `git diff`, `git log` and `git describe` work. It
//! looks like the checkout of a pull request: HEAD is a branch of its own, the target branch is at
//! the run's base, and the user's other branches are there. It has none of the user's remotes,
//! hooks or stashes, and the next reset undoes whatever is done to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;

use crate::git::{CHECKOUT_RULES, Repo};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// The branch that HEAD is on.
const OWN_BRANCH: &str = "refs/heads/dualloop-work";
/// The prefix of the branches that hold the work of runs.
const RUN_BRANCHES: &str = "refs/heads/dualloop/";
const CRYPT_KEYS: &str = "git-crypt/keys";

/// The settings that are copied from the user's repository. Without them, git would see changes
/// that are not there, or refuse to work.
const COPIED_SETTINGS: &[&str] = &[
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "diff.git-crypt.",
    "extensions.objectformat",
    "filter.",
    "user.email",
    "user.name",
];

/// The git directory that `repo` is a stand-in for, if it is one.
pub(crate) fn stands_in_for(repo: &Repo) -> Option<Utf8PathBuf> {
    let objects = repo.common_dir().join("objects");
    let alternates = fs::read_to_string(objects.join("info/alternates")).ok()?;
    // A clone may have alternates too, but every repository that git makes has a `pack` folder.
    alternates.strip_suffix("/objects\n").filter(|_| !objects.join("pack").exists()).map(Into::into)
}

/// Refs by their full names.
pub(crate) type Refs = BTreeMap<String, ObjectId>;

/// The commits of the stand-in's own branch and of the target branch.
#[derive(Clone, PartialEq)]
pub(super) struct Position {
    pub(super) head: ObjectId,
    pub(super) target: ObjectId,
}

#[derive(Clone)]
pub(crate) struct StandIn {
    own: String,
    target: String,
    /// The files that are the same for every commit.
    fixed: BTreeMap<String, Vec<u8>>,
    /// Every file and folder in it. A folder's name ends in a slash.
    names: BTreeSet<String>,
}

impl StandIn {
    pub(crate) fn new(repo: &Repo, branch: &str) -> Result<Self> {
        let mut config = "[core]\nrepositoryformatversion = 1\nlogallrefupdates = true\n\
                          fsmonitor = false\nsparsecheckout = false\n[gc]\nauto = 0\n"
            .to_owned();
        // Git LFS would add this at its first use, which would look like the worker's doing.
        config += "[lfs]\nrepositoryformatversion = 0\n";
        for (key, value) in repo.config()? {
            if COPIED_SETTINGS.iter().any(|prefix| key.starts_with(prefix)) {
                config += &config_entry(key, value);
            }
        }
        let target = format!("refs/heads/{branch}");
        let own = if is_at_or_beneath(&target, OWN_BRANCH) { "-2" } else { "" };
        let own = format!("{OWN_BRANCH}{own}");
        let mut fixed = BTreeMap::from([
            ("HEAD".into(), format!("ref: {own}\n").into()),
            ("config".into(), config.into()),
            ("objects/info/alternates".into(), format!("{}/objects\n", repo.common_dir()).into()),
        ]);
        for name in CHECKOUT_RULES {
            let rules = fs::read(repo.common_dir().join(name)).ok();
            fixed.extend(rules.map(|bytes| (name.to_owned(), bytes)));
        }
        // git-crypt's filter looks for its keys in the git directory.
        let keys = repo.git_dir().join(CRYPT_KEYS).read_dir_utf8().into_iter().flatten().flatten();
        for key in keys {
            let bytes = fs::read(key.path()).doing("read", key.path())?;
            fixed.insert(format!("{CRYPT_KEYS}/{}", key.file_name()), bytes);
        }
        let mut stand_in = Self { own, target, fixed, names: BTreeSet::new() };
        stand_in.copy_refs(repo, None, &Refs::new())?;
        Ok(stand_in)
    }

    /// Copies the repository's tags and branches, and adds `more`. If `history` is given, copies
    /// only the refs that point into that commit's history.
    pub(super) fn copy_refs(
        &mut self,
        repo: &Repo,
        history: Option<&ObjectId>,
        more: &Refs,
    ) -> Result<()> {
        let listed = repo
            .git(&["for-each-ref", "--format=%(objectname) %(refname) %(symref)"])
            .args(history.map(|commit| format!("--merged={commit}")))
            .args(["refs/heads", "refs/remotes", "refs/tags"])
            .text()?;
        let more: String = more.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
        self.fixed.retain(|name, _| !name.starts_with("refs/"));
        let mut packed = String::new();
        for line in more.lines().chain(listed.lines()) {
            match line.trim_end_matches(' ').split(' ').collect::<Vec<_>>()[..] {
                [_, name, ..] if self.hides(name) => {}
                [id, name] => packed += &format!("{id} {name}\n"),
                // Tools ask `origin/HEAD` for the default branch.
                [_, name, to] => _ = self.fixed.insert(name.into(), format!("ref: {to}\n").into()),
                _ => {}
            }
        }
        self.fixed.insert("packed-refs".into(), packed.into());
        self.names.clear();
        for file in self.fixed.keys().chain([&self.own, &self.target, &"index".into()]) {
            self.names.extend(file.match_indices('/').map(|(end, _)| file[..=end].to_owned()));
            self.names.insert(file.clone());
        }
        Ok(())
    }

    fn hides(&self, name: &str) -> bool {
        name.starts_with(RUN_BRANCHES)
            || [&self.own, &self.target].iter().any(|ours| is_at_or_beneath(name, ours))
    }

    /// Writes the stand-in into `root`. An unmodified one is reused, since creating its dozen files
    /// costs more than the rest of a reset.
    pub(super) fn install(&self, root: &Utf8Path, index: &Utf8Path, at: &Position) -> Result<()> {
        let git_dir = root.join(".git");
        let is_intact = self.is_intact(&git_dir);
        if !is_intact {
            files::remove(&git_dir)?;
        }
        let install = || -> io::Result<()> {
            if !is_intact {
                for folder in self.names.iter().filter_map(|name| name.strip_suffix('/')) {
                    fs::create_dir_all(git_dir.join(folder))?;
                }
                for (name, content) in &self.fixed {
                    // Only the user may read a key.
                    let mode = if name.starts_with(CRYPT_KEYS) { 0o600 } else { 0o666 };
                    let mut options = fs::File::options();
                    let options = options.write(true).create(true).truncate(true).mode(mode);
                    options.open(git_dir.join(name))?.write_all(content)?;
                }
            }
            for (branch, commit) in [(&self.own, &at.head), (&self.target, &at.target)] {
                files::overwrite(&git_dir.join(branch), format!("{commit}\n").as_bytes())?;
            }
            // Keep the index's time: git compares it with the entries' to know which to trust.
            let copy = files::overwrite(&git_dir.join("index"), &fs::read(index)?)?;
            copy.set_modified(index.metadata()?.modified()?)
        };
        install().doing("write", &git_dir)
    }

    /// Whether a git command has changed the stand-in. Only objects, refs and settings count, since
    /// even `git status` rewrites the index.
    pub(super) fn was_used(&self, root: &Utf8Path, head: &ObjectId) -> bool {
        let git_dir = root.join(".git");
        let is_written = |name: &String| {
            !self.names.contains(name)
                && ["objects/", "refs/", "logs/"].iter().any(|p| name.starts_with(p))
        };
        !has_content(&git_dir.join(&self.own), format!("{head}\n").as_bytes())
            || !self.has_fixed_files(&git_dir)
            || self.list(&git_dir).is_none_or(|names| names.iter().any(is_written))
    }

    fn is_intact(&self, git_dir: &Utf8Path) -> bool {
        self.list(git_dir).is_some_and(|names| names == self.names) && self.has_fixed_files(git_dir)
    }

    fn has_fixed_files(&self, git_dir: &Utf8Path) -> bool {
        self.fixed.iter().all(|(name, content)| has_content(&git_dir.join(name), content))
    }

    /// Lists the contents of the folders that we made. `None` if there is a link, which a write
    /// would follow.
    fn list(&self, git_dir: &Utf8Path) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        let mut folders = vec![files::is_folder(git_dir).then(String::new)?];
        while let Some(folder) = folders.pop() {
            for entry in git_dir.join(&folder).read_dir_utf8().ok()? {
                let entry = entry.ok()?;
                let (mut name, metadata) =
                    (format!("{folder}{}", entry.file_name()), entry.metadata().ok()?);
                if metadata.is_dir() {
                    name.push('/');
                    folders.extend(self.names.get(&name).cloned());
                } else if !metadata.is_file()
                    || metadata.nlink() > 1
                    || metadata.permissions().readonly()
                {
                    return None;
                }
                names.insert(name);
            }
        }
        Some(names)
    }
}

fn is_at_or_beneath(name: &str, place: &str) -> bool {
    name.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn has_content(path: &Utf8Path, content: &[u8]) -> bool {
    let read = files::open_untrusted(path)
        .and_then(|file| files::read_at_most(file, content.len() as u64));
    read.is_ok_and(|bytes| bytes == content)
}

pub(crate) fn config_entry(key: &str, value: &str) -> String {
    let quote = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} \"{}\"", quote(subsection)),
        None => section.to_owned(),
    };
    format!("[{header}]\n{name} = \"{}\"\n", quote(value))
}
