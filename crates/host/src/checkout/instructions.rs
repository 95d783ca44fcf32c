//! The project's instructions for agents: `AGENTS.md` and its kin, skills and subagents.
//!
//! An agent finds them as they are on the user's commit, so that no worker can change them for the
//! next one or for its reviewer.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::git::{Git, GitPath};
use crate::sys::error::Result;
use crate::sys::files;

/// The names of such files, in any folder.
const FILES: &[&str] =
    &["AGENTS.md", "AGENTS.override.md", "CLAUDE.local.md", "CLAUDE.md", "GEMINI.md"];
/// The other places of them, from the root.
const PLACES: &[&str] = &[
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".github/agents",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".github/skills",
    ".opencode",
];
/// The most subfolders whose instructions are given in advance.
const MAX_SUBFOLDERS: usize = 20;

/// A path at which a slot shows the user's version in place of its commit's.
#[derive(Serialize, Deserialize)]
pub(super) struct Replaced {
    path: RepoPath,
    is_in_commit: bool,
}

fn is_instruction(path: &RepoPath) -> bool {
    let is_within = |place: &&str| Utf8Path::new(path.as_str()).starts_with(place);
    FILES.contains(&path.file_name()) || PLACES.iter().any(is_within)
}

impl Checkout {
    /// Shows the user's instructions in a slot that holds `commit`, until the next snapshot or
    /// reset. The files in `owned` stay as they are, since the worker is to edit them.
    pub(crate) fn show_users_instructions(
        &mut self,
        commit: &ObjectId,
        owned: &Scope,
    ) -> Result<()> {
        let ignored = [&["--ignored", "--exclude-standard", "--"], FILES, PLACES].concat();
        for path in self.untracked(&ignored)?.iter().filter(|path| !self.is_provided(path)) {
            self.remove_file(path)?;
        }
        let Some(base) = self.base().filter(|base| base != commit) else { return Ok(()) };
        let mut changes = self.repo.changes(&base, commit)?;
        changes.retain(|it| is_instruction(&it.path.name()) && !owned.contains(&it.path.name()));
        if changes.is_empty() {
            return Ok(());
        }
        self.pristine = None;
        let replaced = changes
            .iter()
            .map(|it| Replaced { path: it.path.name(), is_in_commit: it.new.is_some() });
        self.provisioned.replaced = replaced.collect();
        self.save_notes()?;

        changes.iter().try_for_each(|change| self.remove_file(&change.path.name()))?;
        let git = || Git::on_private(self.repo.git_dir(), &self.files, &self.spare_index());
        git().args(["read-tree", base.as_str()]).run()?;
        check_out(git(), changes.into_iter().filter(|it| it.old.is_some()).map(|it| it.path))
    }

    /// Undoes [`Self::show_users_instructions`], so that it does not count as the worker's work.
    pub(super) fn restore_instructions(&mut self) -> Result<()> {
        let replaced = &self.provisioned.replaced;
        if replaced.is_empty() {
            return Ok(());
        }
        replaced.iter().try_for_each(|it| self.remove_file(&it.path))?;
        let tracked = replaced.iter().filter(|it| it.is_in_commit);
        check_out(self.git(&[]), tracked.map(|it| GitPath::new(it.path.as_str().as_bytes())))?;
        self.forget_replaced()
    }

    pub(super) fn forget_replaced(&mut self) -> Result<()> {
        let had_any = !std::mem::take(&mut self.provisioned.replaced).is_empty();
        if had_any { self.save_notes() } else { Ok(()) }
    }

    /// The subfolders that have instructions of their own, and in which `scope` has files.
    pub(crate) fn instructed_folders(&self, scope: &Scope) -> Result<Vec<Utf8PathBuf>> {
        let list = self.git(&["ls-files", "-z", "*/AGENTS.md", "*/CLAUDE.md"]);
        let paths = list.env("GIT_LITERAL_PATHSPECS", "0").paths()?;
        let folder = |path: &GitPath| Some(path.name().as_str().rsplit_once('/')?.0.to_owned());
        let is_in_scope = |folder: &String| {
            format!("{folder}/**").parse().is_ok_and(|all| scope.overlaps(&Scope::new(vec![all])))
        };
        let mut folders: Vec<_> = paths.iter().filter_map(folder).filter(is_in_scope).collect();
        folders.sort_by_key(|folder| (folder.matches('/').count(), folder.clone()));
        folders.dedup();
        Ok(folders.iter().take(MAX_SUBFOLDERS).map(|folder| self.files.join(folder)).collect())
    }

    fn remove_file(&self, path: &RepoPath) -> Result<()> {
        // A worker may have put a link in a folder's place.
        match files::is_reachable(&self.files, path.as_str().as_ref()) {
            true => files::remove(self.files.join(path.as_str())),
            false => Ok(()),
        }
    }
}

fn check_out(git: Git, paths: impl Iterator<Item = GitPath>) -> Result<()> {
    git.args(["checkout-index", "--force", "-z", "--stdin"])
        .input_paths(&Vec::from_iter(paths))
        .run()
}
