//! Runs `setup` when it is due, and remembers what it made.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_manifest_or_lock;
use dualloop_core::text::{code, list_some};
use dualloop_gates::check::CommandOutput;
use serde::{Deserialize, Serialize};

use super::{Checkout, python};
use crate::git::GitPath;
use crate::sys::error::Result;
use crate::sys::files;

/// The file that lists everything that `setup` made. The list can be huge, and is seldom needed.
const INVENTORY: &str = "made.json";
/// Files that select tool versions, or configure how the tools install packages.
const TOOL_SETTINGS: &[&str] = &[
    ".node-version",
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".ruby-version",
    ".tool-versions",
    ".yarnrc.yml",
    "mise.toml",
    "rust-toolchain.toml",
    "uv.toml",
];
/// Programs, and the files that they take their recipes from.
const RECIPES: &[(&str, &str)] = &[("make", "Makefile"), ("just", "justfile")];

/// When a file was last written or replaced, by the disk's clock. No program can set it back.
pub(super) type ChangeTime = (i64, i64);

pub(super) fn change_time(path: &Utf8Path) -> Option<ChangeTime> {
    path.symlink_metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()))
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
enum SetupStage {
    #[default]
    Due,
    Running,
    /// It succeeded. Holds a digest of the commands and of the files that they depend on.
    Done(String),
}

/// What `setup` has left in one checkout.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Installed {
    stage: SetupStage,
    ended: ChangeTime,
    /// The tree that it ran on.
    #[serde(default)]
    tree: Option<ObjectId>,
    /// The outermost untracked paths that it wrote. A reset keeps them.
    pub(super) roots: BTreeSet<RepoPath>,
    /// The roots and their direct children. If one is missing, `setup` runs again. Deeper paths do
    /// not count, since build tools delete files there all the time.
    landmarks: BTreeSet<RepoPath>,
    /// Its files that git does not ignore.
    pub(super) unignored: BTreeSet<RepoPath>,
    /// The tracked files that it changed, other than lock files. They were put back.
    #[serde(default)]
    pub(super) rewritten: BTreeSet<RepoPath>,
    /// Folders of the project of which it installed a copy, which goes stale when they change.
    sources: BTreeSet<String>,
    /// How many of its commands left processes running.
    #[serde(default)]
    pub(super) services: usize,
    #[serde(skip)]
    inventory: OnceCell<BTreeSet<RepoPath>>,
}

impl Installed {
    /// Whether `setup` was interrupted. If so, what it made is unknown, and may be incomplete.
    pub(super) fn was_interrupted(&self) -> bool {
        self.stage == SetupStage::Running
    }

    /// Whether `setup` made this path. Files are matched by name, so that a packet's new file in
    /// one of its folders is still the packet's.
    pub(super) fn made(&self, path: &RepoPath, private: &Utf8Path) -> bool {
        is_within(path, &self.roots) && is_within(path, self.inventory(private))
    }

    pub(super) fn predates(&self, file: &Utf8Path) -> bool {
        !files::is_folder(file) && change_time(file).is_some_and(|time| self.ended < time)
    }

    fn inventory(&self, private: &Utf8Path) -> &BTreeSet<RepoPath> {
        self.inventory.get_or_init(|| {
            let list = fs::read(private.join(INVENTORY)).unwrap_or_default();
            serde_json::from_slice(&list).unwrap_or_else(|_| self.roots.clone())
        })
    }
}

impl Checkout {
    /// Makes the next `prepare` run `setup`, whatever it ran for last.
    pub(crate) fn forget_set_up(&mut self) {
        let installed = &mut self.provisioned.installed;
        if !installed.was_interrupted() {
            installed.stage = SetupStage::Due;
        }
    }

    /// Whether `setup` last ran on exactly that commit's tree, or there is no `setup`.
    pub(crate) fn has_set_up(&self, commit: &ObjectId) -> Result<bool> {
        let Installed { stage, tree, .. } = &self.provisioned.installed;
        Ok(self.config.setup.is_empty()
            || (matches!(stage, SetupStage::Done(_))
                && self.services_are_running()
                && *tree == Some(self.repo.tree_of(commit)?)))
    }

    pub(super) fn ensure_set_up(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        if self.config.setup.is_empty() || self.is_set_up_for(commit)? {
            return Ok(None);
        }
        self.end_services()?;
        self.restore_amended_copies(commit)?;
        self.provisioned.installed.stage = SetupStage::Running;
        self.save_notes()?;
        let began = change_time(&self.notes()).unwrap_or_default();
        let failure = self.run_set_up()?;
        self.config.python.refuse_installs_of(self.files.parent().unwrap_or(&self.files))?;
        self.accept_amended_copies();
        self.provisioned.installed = self.scan_installed(began)?;
        if failure.is_none() {
            self.provisioned.installed.stage = SetupStage::Done(self.inputs_digest(commit)?);
            self.provisioned.installed.tree = Some(self.repo.tree_of(commit)?);
            self.record_side_effects()?;
        }
        self.save_notes()?;
        // Its changes to tracked files, such as a lock file, are not a packet's changes.
        self.reset(commit)?;
        self.refresh_copies(commit)?;
        Ok(failure)
    }

    /// Removes the untracked files that checks have left in the folders of `setup`, which a reset
    /// keeps whole.
    pub(super) fn remove_leftovers(&self) -> Result<()> {
        if self.provisioned.installed.roots.is_empty() {
            return Ok(());
        }
        let untracked = self.untracked(&["--exclude-standard"])?;
        let mut leftovers = untracked.iter().filter(|path| !self.is_provided(path));
        leftovers.try_for_each(|path| files::remove(self.files.join(path.as_str())))
    }

    /// Removes ignored files that lie outside ignored folders. A source or settings file that bad
    /// work left would fail the next packet's checks. Ignored folders are caches, and stay.
    pub(crate) fn remove_loose_ignored_files(&self) -> Result<()> {
        let ignored = self.untracked(&["--directory", "--ignored", "--exclude-standard"])?;
        // Git also lists what is in a folder that ignores itself, as `.pytest_cache` does.
        let is_loose =
            |path: &&RepoPath| path_and_parents(path).skip(1).all(|it| !ignored.contains(&it));
        let keeps_ignoring = |path: &&RepoPath| path.file_name() == ".gitignore" && !is_loose(path);
        let paths = ignored.iter().filter(|path| !self.is_provided(path) && !keeps_ignoring(path));
        let paths = paths.map(|path| self.files.join(path.as_str()));
        paths.filter(|path| !path.is_dir()).try_for_each(files::remove)
    }

    /// Like [`Self::remove_loose_ignored_files`], for a slot that may never have been used.
    pub(crate) fn clear_previous_work(&self) -> Result<()> {
        if self.is_populated() { self.remove_loose_ignored_files() } else { Ok(()) }
    }

    fn is_set_up_for(&mut self, commit: &ObjectId) -> Result<bool> {
        let done = SetupStage::Done(self.inputs_digest(commit)?);
        let Installed { stage, landmarks, unignored, .. } = &self.provisioned.installed;
        let mut expected = landmarks.iter().chain(unignored);
        Ok(expected.all(|path| files::exists(self.files.join(path.as_str())))
            && *stage == done
            && self.services_are_running())
    }

    /// A digest of the `setup` commands and of the files that they depend on.
    fn inputs_digest(&mut self, commit: &ObjectId) -> Result<String> {
        let mut inputs = self.isolation()?.generation.clone();
        let commands = self.config.setup.join("\n");
        let words = commands.split(|c: char| c.is_whitespace() || ";&|<>()\"'=".contains(c));
        let mut named: BTreeSet<_> = words.map(|word| word.trim_start_matches("./")).collect();
        let recipes = RECIPES.iter().filter(|(program, _)| named.contains(program));
        named.extend(recipes.map(|(_, file)| *file).collect::<Vec<_>>());
        let sources = &self.provisioned.installed.sources;
        let matters = |path: &RepoPath| {
            named.contains(path.as_str())
                || TOOL_SETTINGS.contains(&path.file_name())
                || sources.iter().any(|folder| Utf8Path::new(path.as_str()).starts_with(folder))
                || is_manifest_or_lock(path)
        };
        inputs += &commands;
        for (path, entry) in self.repo.entries(commit)? {
            let path = path.name();
            if matters(&path) {
                inputs += &format!("\n{path} {}", entry.id);
            }
        }
        for (path, copy) in self.provisioned.copies.iter().filter(|(path, _)| matters(path)) {
            inputs += &format!("\n{path} {:?}", copy.original);
        }
        Ok(digest(inputs))
    }

    fn run_set_up(&mut self) -> Result<Option<CommandOutput>> {
        for command in self.config.setup.clone() {
            let output = self.run_set_up_command(&command)?;
            if !output.passed() {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }

    /// Lists what `setup` wrote since `began`, and what is left of its earlier runs.
    fn scan_installed(&self, began: ChangeTime) -> Result<Installed> {
        let earlier = &self.provisioned.installed;
        let is_new = |path: &RepoPath| match self.provisioned.copies.get(path) {
            Some(copy) => copy.amended,
            None => change_time(&self.files.join(path.as_str())).is_none_or(|time| began <= time),
        };
        let mut made = self.untracked(&[])?;
        made.retain(|path| is_new(path) || earlier.made(path, &self.private));
        let paths: BTreeSet<_> = made.iter().flat_map(path_and_parents).collect();
        let mut roots = self.untracked(&["--directory"])?;
        roots.retain(|root| paths.contains(root) || earlier.roots.contains(root) || is_new(root));
        let is_child =
            |path: &RepoPath| path_and_parents(path).nth(1).is_some_and(|p| roots.contains(&p));
        let landmarks = paths.into_iter().filter(is_child).chain(roots.clone()).collect();
        let mut unignored = self.untracked(&["--exclude-standard"])?;
        unignored.retain(|path| made.contains(path));
        let inventory = self.private.join(INVENTORY);
        files::replace_json(&inventory, &made)?;
        Ok(Installed {
            ended: change_time(&inventory).unwrap_or_default(),
            sources: python::installed_by_copy(&self.files, &made),
            roots,
            landmarks,
            unignored,
            services: self.services.len(),
            ..Installed::default()
        })
    }

    fn record_side_effects(&mut self) -> Result<()> {
        let changed = self.git(&["ls-files", "-z", "--modified"]).paths()?;
        let names = changed.iter().map(GitPath::name);
        self.provisioned.installed.rewritten =
            names.filter(|path| !is_manifest_or_lock(path)).collect();
        if !changed.is_empty() {
            self.config.notice(format!(
                "`setup` changes tracked files, which are put back each time: {}. \
                 If the checks need those changes, commit them.",
                list_some(changed.iter().map(|path| code(path.name().as_str())), 5)
            ));
        }
        if !self.provisioned.installed.sources.is_empty() {
            self.config.notice(
                "`setup` installs a copy of the project's Python code, so it has to run again \
                 whenever that changes. An editable install (`pip install -e`) is faster."
                    .into(),
            );
        }
        Ok(())
    }

    pub(super) fn untracked(&self, how: &[&str]) -> Result<BTreeSet<RepoPath>> {
        let paths = self.git(&["ls-files", "-z", "--others"]).args(how).paths()?;
        Ok(paths.iter().map(GitPath::name).collect())
    }
}

/// The path, and then each folder above it.
pub(super) fn path_and_parents(path: &RepoPath) -> impl Iterator<Item = RepoPath> {
    Utf8Path::new(path.as_str()).ancestors().map(|path| RepoPath::from_git(path.as_str()))
}

fn is_within(path: &RepoPath, places: &BTreeSet<RepoPath>) -> bool {
    !places.is_empty() && path_and_parents(path).any(|path| places.contains(&path))
}
