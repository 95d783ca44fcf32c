//! The gates' [`Repository`], with real git.

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_gates::Change;
use dualloop_gates::change::{Blob, Entry, Repository, Version};
use dualloop_gates::secrets::Secret;

use super::Runner;
use super::secrets::Secrets;
use crate::git::{self, Repo, TreeEntry};
use crate::sys::error::{Error, Result};

impl<'a> Runner<'a> {
    pub(super) fn repo(&self) -> &'a Repo {
        &self.checks.project.repo
    }

    fn blob(&self, entry: Option<TreeEntry>) -> Result<Option<Blob>> {
        let Some(entry) = entry else { return Ok(None) };
        let size = entry.is_file().then(|| self.repo().size_of(&entry.id)).transpose()?;
        Ok(Some(Blob { id: entry.id, size }))
    }
}

impl Repository for Runner<'_> {
    type Error = Error;

    fn entries(&mut self, base: &ObjectId, commit: &ObjectId) -> Result<Vec<Entry>> {
        let entry = |git::TreeChange { path, old, new }| {
            Ok(Entry { path: path.name(), old: self.blob(old)?, new: self.blob(new)? })
        };
        self.repo().changes(base, commit)?.into_iter().map(entry).collect()
    }

    fn read(&mut self, blob: &ObjectId) -> Result<Vec<u8>> {
        self.repo().contents(blob)
    }

    fn read_start(&mut self, blob: &ObjectId) -> Result<Vec<u8>> {
        let mut start = None;
        self.repo().stream(blob, &mut |piece| _ = start.get_or_insert_with(|| piece.to_vec()))?;
        Ok(start.unwrap_or_default())
    }

    fn exists(&mut self, commit: &ObjectId, path: &str) -> Result<bool> {
        self.repo().has(&format!("{commit}:{path}"))
    }

    fn text(&mut self, commit: &ObjectId, path: &RepoPath) -> Result<Option<String>> {
        self.repo().text(&format!("{commit}:{path}"))
    }

    fn paths(&mut self, commit: &ObjectId) -> Result<Vec<RepoPath>> {
        Ok(self.repo().entries(commit)?.into_iter().map(|(path, _)| path.name()).collect())
    }

    fn files_with(
        &mut self,
        commit: &ObjectId,
        needles: &[&str],
        in_path: &[&str],
    ) -> Result<Vec<RepoPath>> {
        let grep =
            self.repo().git(&["grep", "--no-color", "-IFlz", "-f", "-", commit.as_str(), "--"]);
        let grep = grep.args(in_path.iter().map(|word| format!(":(icase)*{word}*")));
        let found = grep
            .env("GIT_LITERAL_PATHSPECS", "0")
            .input(needles.join("\n"))
            .output(&[0, 1])?
            .stdout;
        let found = String::from_utf8_lossy(&found);
        let paths = found.split_terminator('\0').filter_map(|it| it.split_once(':'));
        Ok(paths.map(|(_, path)| RepoPath::from_git(path)).collect())
    }

    fn mix(&mut self, change: &Change, versions: &[Version]) -> Result<Option<ObjectId>> {
        let (repo, mut edits) = (self.repo(), Vec::new());
        let changes = repo.changes(&change.base, &change.commit)?;
        for (git::TreeChange { path, old, new }, version) in changes.into_iter().zip(versions) {
            let wanted = match version {
                Version::New => continue,
                Version::Old => old,
                Version::Mixed(content) => {
                    let file = repo.file(content)?;
                    let known = old.iter().chain(&new).find(|entry| entry.is_file());
                    Some(TreeEntry { mode: known.unwrap_or(&file).mode.clone(), ..file })
                }
            };
            edits.push(git::TreeChange { path, old: new, new: wanted });
        }
        let tree = repo.apply(&change.commit, &edits)?;
        tree.map(|tree| Ok(repo.work(&tree, &change.base)?.commit)).transpose()
    }

    fn added_secrets(
        &mut self,
        Change { base, commit, .. }: &Change,
    ) -> Result<Vec<(RepoPath, Secret)>> {
        Secrets::new(self.checks, base).added_by(&self.repo().changes(base, commit)?)
    }
}
