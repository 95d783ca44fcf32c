//! The gates' [`CheckRunner`], with real git and real checkouts.

use std::collections::BTreeMap;
use std::sync::MutexGuard;

use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::path::RepoPath;
use dualloop_gates::change::{Blob, Entry, Repository, Version};
use dualloop_gates::check::{Check, CheckHistory, CheckKey, CommandOutput, Freshness};
use dualloop_gates::reports::may_run_tests;
use dualloop_gates::secrets::Secret;
use dualloop_gates::{Change, CheckRunner, Place};

use super::Checks;
use super::executor::Executor;
use super::secrets::Secrets;
use super::slot::Slot;
use crate::git::{self, Repo, TreeEntry};
use crate::sys::error::{Error, Result};

/// Runs the commands of one verification.
///
/// It locks the clean checkout when it first needs it, and unlocks it when it next uses the slot or
/// is dropped. So a series of steps there is never interleaved with another runner's.
pub(crate) struct Runner<'a> {
    checks: &'a Checks,
    slot: Option<InSlot<'a>>,
    clean: Option<Lease<'a>>,
    /// The trees of the commits that keys were made for.
    trees: BTreeMap<ObjectId, ObjectId>,
}

/// The slot in which a change was made, with callbacks that report what runs there.
pub(crate) struct InSlot<'a> {
    pub(crate) slot: &'a mut dyn Slot,
    pub(crate) show: &'a dyn Fn(&str),
    /// An excerpt of each command's output, from its first run.
    pub(crate) outputs: &'a mut BTreeMap<String, String>,
    pub(crate) after_checks: &'a mut dyn FnMut(&mut dyn Slot) -> Result<()>,
}

/// Exclusive use of the clean checkout.
struct Lease<'a> {
    executor: MutexGuard<'a, Executor>,
    /// The `conditions` of every cache key that is made while the lease is held.
    conditions: String,
}

impl<'a> Runner<'a> {
    /// Creates a runner that has only the clean checkout.
    pub(crate) fn new(checks: &'a Checks) -> Self {
        Self { checks, slot: None, clean: None, trees: BTreeMap::new() }
    }

    pub(crate) fn with_slot(checks: &'a Checks, slot: InSlot<'a>) -> Self {
        Self { checks, slot: Some(slot), clean: None, trees: BTreeMap::new() }
    }

    fn repo(&self) -> &'a Repo {
        &self.checks.project.repo
    }

    fn lease(&mut self) -> &mut Lease<'a> {
        let Checks { pool, config, conditions, project, .. } = self.checks;
        self.clean.get_or_insert_with(|| Lease {
            executor: pool.clean(),
            conditions: digest(conditions.clone() + &config.copies_digest(&project.repo)),
        })
    }

    fn slot(&mut self) -> Result<&mut InSlot<'a>> {
        self.clean = None;
        self.slot.as_mut().ok_or_else(|| Error::Bug("A verification with no slot".into()))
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

impl CheckRunner for Runner<'_> {
    fn prepare(
        &mut self,
        place: Place,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>> {
        if place == Place::Clean {
            return self.lease().executor.prepare(commit, freshness);
        }
        let InSlot { slot, show, .. } = self.slot()?;
        if freshness >= Freshness::Exact {
            show("preparing the checks again");
            slot.prepare_again(commit)
        } else {
            slot.prepare(commit)
        }
    }

    fn has_set_up(&mut self, place: Place, commit: &ObjectId) -> Result<bool> {
        match place {
            Place::Slot => self.slot()?.slot.has_set_up(commit),
            Place::Clean => self.lease().executor.checkout.has_set_up(commit),
        }
    }

    fn run(&mut self, place: Place, command: &str) -> Result<CommandOutput> {
        if place == Place::Clean {
            let hidden = self.checks.hidden.get(command);
            return self.lease().executor.run(command, hidden);
        }
        let InSlot { slot, show, outputs, .. } = self.slot()?;
        show(command);
        let output = slot.run(command)?;
        outputs.entry(command.to_owned()).or_insert_with(|| output.excerpt().to_owned());
        Ok(output)
    }

    fn forget_set_up(&mut self) {
        self.lease().executor.checkout.forget_set_up();
    }

    fn keep_build_output(&mut self, commit: &ObjectId, freshness: Freshness) -> Result<()> {
        self.lease().executor.keep_build_output(commit, freshness)
    }

    fn target(&self) -> Option<ObjectId> {
        self.checks.config.base()
    }

    fn key(&mut self, commit: &ObjectId, check: &Check) -> Result<CheckKey> {
        if !self.trees.contains_key(commit) {
            self.trees.insert(commit.clone(), self.repo().tree_of(commit)?);
        }
        let tree = self.trees[commit].clone();
        let real = |command: &String| self.checks.hidden.get(command).unwrap_or(command).clone();
        Ok(CheckKey {
            tree,
            check: check.clone(),
            real_commands: digest(
                Vec::from_iter(check.after.iter().chain([&check.command]).map(real)).join("\0"),
            ),
            target: self.target(),
            conditions: self.lease().conditions.clone(),
        })
    }

    fn history(&mut self) -> &mut CheckHistory {
        &mut self.lease().executor.history
    }

    fn stored_pass(&mut self, key: &CheckKey) -> Option<CommandOutput> {
        self.checks.stored.get(key)
    }

    fn store_pass(&mut self, key: &CheckKey, output: &CommandOutput) {
        let command = &key.check.command;
        if may_run_tests(command) && !key.check.is_lint && !self.checks.hidden.contains_key(command)
        {
            self.checks.stored.put(key, output);
        }
    }

    fn notice(&mut self, notice: String) {
        self.checks.config.notice(notice);
    }

    fn checks_ended(&mut self) -> Result<()> {
        self.clean = None;
        let Some(InSlot { slot, show, after_checks, .. }) = &mut self.slot else { return Ok(()) };
        after_checks(*slot)?;
        show("checking the tests");
        Ok(())
    }
}
