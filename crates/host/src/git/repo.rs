//! The user's repository: finding it, its settings, and what is under way in it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Target;

use super::batch::BatchProcesses;
use super::call::{Git, object_id};
use super::preflight::OLDEST_GIT;
use crate::sys::error::{Error, Result};

pub struct Repo {
    root: Utf8PathBuf,
    git_dir: Utf8PathBuf,
    common_dir: Utf8PathBuf,
    /// Where an object is written before git stores it. No other process may use the folder.
    pub(super) temp_folder: Utf8PathBuf,
    config: OnceLock<Vec<(String, String)>>,
    version: OnceLock<(u32, u32)>,
    pub(super) batch_processes: BatchProcesses,
    pub(super) identity: OnceLock<[String; 2]>,
    pub(super) hides_files: OnceLock<bool>,
    pub(super) seen_gc: AtomicBool,
}

impl Repo {
    /// Opens the checkout that holds this folder.
    pub fn discover(folder: &Utf8Path) -> Result<Self> {
        let ask = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
        let found = match Git::in_folder(folder).args(["rev-parse"]).args(ask).bytes() {
            Err(Error::Git { stderr, .. }) => Err(Error::Repository(format!(
                "dualloop works in a git checkout, and git does not see one in {folder}:\n\
                 {stderr}\n\
                 Change to your project's folder, or run `git init` there."
            ))),
            other => other,
        }?;
        let lines: Vec<_> = str::from_utf8(&found).unwrap_or_default().lines().collect();
        let [root, git_dir, common_dir] = lines[..] else {
            return Err(Error::Repository(format!(
                "dualloop needs git {}.{} or later, and a checkout whose path is UTF-8 \
                 on one line.",
                OLDEST_GIT.0, OLDEST_GIT.1
            )));
        };
        Ok(Self {
            root: root.into(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            temp_folder: Utf8Path::new(git_dir).join("dualloop"),
            config: OnceLock::new(),
            version: OnceLock::new(),
            batch_processes: BatchProcesses::default(),
            identity: OnceLock::new(),
            hides_files: OnceLock::new(),
            seen_gc: AtomicBool::new(false),
        })
    }

    /// Makes a new repository of the files in this folder, under an identity of its own.
    pub fn create(folder: &Utf8Path, name: &str, email: &str) -> Result<Self> {
        let git = |args: &[&str]| Git::in_folder(folder).args(args).run();
        git(&["init", "-q", "-b", "main"])?;
        for (key, value) in [
            ("user.name", name),
            ("user.email", email),
            ("commit.gpgsign", "false"),
            ("core.hooksPath", "/dev/null"),
        ] {
            git(&["config", key, value])?;
        }
        git(&["add", "-A"])?;
        git(&["commit", "-q", "-m", "Start the project"])?;
        Self::discover(folder)
    }

    /// Opens the submodule at that path. `None` if the user has not checked it out.
    pub(crate) fn submodule(&self, path: &RepoPath) -> Result<Option<Self>> {
        let folder = self.root.join(path.as_str());
        folder.join(".git").exists().then(|| Self::discover(&folder)).transpose()
    }

    pub(crate) fn set_temp_folder(&mut self, folder: &Utf8Path) {
        self.temp_folder = folder.to_owned();
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// This checkout's own git directory.
    pub(crate) fn git_dir(&self) -> &Utf8Path {
        &self.git_dir
    }

    /// The git directory that all worktrees share.
    pub(crate) fn common_dir(&self) -> &Utf8Path {
        &self.common_dir
    }

    pub(crate) fn git(&self, args: &[&str]) -> Git {
        Git::in_folder(&self.root).args(args)
    }

    /// The user's git config, cached at the first call. Later entries override earlier ones.
    pub(crate) fn config(&self) -> Result<&[(String, String)]> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let listed = self.git(&["config", "-z", "--list"]).text()?;
        let pairs = listed.split_terminator('\0').map(|entry| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        });
        Ok(self.config.get_or_init(|| pairs.collect()))
    }

    /// A boolean setting, by its name in lower case.
    pub(crate) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let setting = self.config()?.iter().rfind(|(key, _)| key == name);
        let off = |value: &str| matches!(&*value.to_lowercase(), "false" | "no" | "off" | "0" | "");
        Ok(setting.map(|(_, value)| !off(value)))
    }

    pub(super) fn signs(&self) -> Result<bool> {
        Ok(self.flag("commit.gpgsign")? == Some(true))
    }

    pub(super) fn version(&self) -> Result<(u32, u32)> {
        if let Some(version) = self.version.get() {
            return Ok(*version);
        }
        let text = self.git(&["version"]).text()?;
        let mut numbers = text.split([' ', '.']).filter_map(|word| word.parse().ok());
        Ok(*self.version.get_or_init(|| numbers.next().zip(numbers.next()).unwrap_or_default()))
    }

    /// The branch that is checked out, and its commit.
    pub(crate) fn head(&self) -> Result<(Target, ObjectId)> {
        let Some(commit) = self.git(&["rev-parse", "-q", "--verify", "HEAD"]).answer()? else {
            return Err(Error::Repository(
                "this branch has no commit yet. Make a first one.".into(),
            ));
        };
        Ok((
            self.current_branch()?.map_or(Target::DetachedHead, Target::Branch),
            object_id(&commit)?,
        ))
    }

    pub(crate) fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(&["symbolic-ref", "-q", "HEAD"]).answer()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(Into::into)))
    }

    /// The git operation, such as a rebase, that is in progress in this checkout.
    pub(crate) fn unfinished_operation(&self) -> Option<&'static str> {
        // With reftable, some of these are refs and not files.
        let has_reftable = self.git_dir.join("reftable").is_dir();
        let is_ref = |name: &str| {
            let git = self.git(&["show-ref", "-q", "--verify", name]);
            has_reftable && name.ends_with("_HEAD") && git.run().is_ok()
        };
        [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick or revert"),
            ("BISECT_START", "bisect"),
        ]
        .into_iter()
        .find_map(|(file, operation)| {
            (self.git_dir.join(file).exists() || is_ref(file)).then_some(operation)
        })
    }
}
