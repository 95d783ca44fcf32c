//! Keeps by-products, the files that tools write, out of the commit. The snapshots of new tests are
//! the exception.
//!
//! Some by-products are recognized by name. The others are found by experiment: a file is a
//! by-product if the checks create it again after it has been removed.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::{is_lock, is_manifest_or_lock, is_snapshot};
use dualloop_core::run::event::Work;
use dualloop_core::text::{code, list_some};
use dualloop_gates::check::Suite;
use dualloop_gates::cleanup::junk;
use dualloop_gates::test_side::is_test_code;

use super::pass::Pass;
use crate::checkout::Stamp;
use crate::checks::slot::Slot;
use crate::git::{Repo, TreeChange};
use crate::sys::error::Result;
use crate::sys::sync::locked;

/// Tracks which files the checks write.
#[derive(Default)]
pub(super) struct WriteTracker {
    /// The stamps, from before the checks, of the new files that may be by-products.
    before: BTreeMap<RepoPath, Stamp>,
    rewritten: BTreeSet<RepoPath>,
    /// How the files differed from the work after the checks.
    written: Vec<TreeChange>,
}

impl WriteTracker {
    /// Records what the checks have written. They must just have run on `work`.
    pub(super) fn record(
        &mut self,
        slot: &mut dyn Slot,
        repo: &Repo,
        work: &Work,
        changes: &[TreeChange],
    ) -> Result<()> {
        self.rewritten = written_since(slot, &self.before);
        let has_tests = changes.iter().any(|change| is_test_code(&change.path.name()));
        if has_tests || !self.rewritten.is_empty() {
            self.written = differences(slot, repo, work)?;
        }
        Ok(())
    }
}

/// How the slot's files differ from `work`.
fn differences(slot: &mut dyn Slot, repo: &Repo, work: &Work) -> Result<Vec<TreeChange>> {
    let Some(now) = slot.snapshot(&work.base)? else { return Ok(Vec::new()) };
    repo.changes(&work.commit, &now.commit)
}

fn written_since(slot: &dyn Slot, before: &BTreeMap<RepoPath, Stamp>) -> BTreeSet<RepoPath> {
    let mut now = slot.stamps(&before.keys().cloned().collect::<Vec<_>>());
    now.retain(|path, stamp| before.get(path) != Some(stamp));
    now.into_keys().collect()
}

impl Pass<'_> {
    pub(super) fn drop_known_junk(&mut self) -> Result<()> {
        let paths = |is_wanted: fn(&TreeChange) -> bool| -> Vec<_> {
            self.changes.iter().filter(|it| is_wanted(it)).map(|it| it.path.name()).collect()
        };
        let (new, deleted) = (paths(|it| it.old.is_none()), paths(|it| it.new.is_none()));
        let scope = &self.progress.packet.files;
        let mut roots = self.context.project.repo.junk(&self.work.base, &new, &deleted, scope)?;
        let proved = locked(&self.context.checks.config.by_products).proved.clone();
        let is_junk = |path: &RepoPath| {
            proved.contains(path) || junk::is_unwanted_lock(path, &self.progress.packet)
        };
        roots.extend(self.unnamed_files().into_iter().filter(is_junk));
        self.leave_out(&roots)
    }

    /// Leaves out the caches and backups among the files that are new since `before`.
    pub(super) fn drop_scratch_since(&mut self, before: &ObjectId) -> Result<()> {
        let changes = self.context.project.repo.changes(before, &self.work.commit)?;
        let new: BTreeSet<_> =
            changes.iter().filter(|it| it.old.is_none()).map(|it| it.path.name()).collect();
        let unnamed = self.unnamed_files().into_iter();
        self.leave_out(
            &unnamed.filter(|it| new.contains(it) && junk::looks_like_scratch(it)).collect(),
        )
    }

    fn leave_out(&mut self, roots: &BTreeSet<RepoPath>) -> Result<()> {
        if let Some(finding) = junk::left_out(roots) {
            self.findings.push(finding);
            self.set_work(self.without(roots)?)?;
        }
        Ok(())
    }

    fn without(&self, roots: &BTreeSet<RepoPath>) -> Result<Work> {
        let is_junk =
            |it: &&TreeChange| it.old.is_none() && junk::is_within(&it.path.name(), roots);
        self.undo(&self.changes.iter().filter(is_junk).collect::<Vec<_>>())
    }

    /// The new files that the packet does not ask for by name, and that only a glob or a folder in
    /// its scope allows.
    pub(super) fn unnamed_files(&self) -> Vec<RepoPath> {
        let paths = || self.changes.iter().map(|change| (change.path.name(), change.old.is_none()));
        let changes_manifest =
            paths().any(|(path, _)| is_manifest_or_lock(&path) && !is_lock(&path));
        let is_wanted = |path: &RepoPath| {
            self.progress.packet.files.names(path)
                || junk::is_asked_for(path, &self.progress.packet)
                || is_snapshot(path)
                || changes_manifest && is_lock(path)
        };
        paths().filter(|(path, is_new)| *is_new && !is_wanted(path)).map(|(path, _)| path).collect()
    }

    pub(super) fn watch_by_products(&mut self) {
        self.writes = WriteTracker {
            before: self.slot.stamps(&self.unnamed_files()),
            ..WriteTracker::default()
        };
    }

    /// Adds the snapshots that the checks wrote to the work, and removes their other by-products.
    /// If that changed the work, returns the removed files.
    pub(super) fn resolve_by_products(&mut self) -> Result<Option<BTreeSet<RepoPath>>> {
        let (repo, before) = (&self.context.project.repo, self.work.commit.clone());
        let made = self.made_by_checks()?;
        let mut snapshots = std::mem::take(&mut self.writes.written);
        snapshots.retain(|it| {
            it.old.is_none() && is_snapshot(&it.path.name()) && self.owns(&it.path.name())
        });
        if !snapshots.is_empty()
            && let Some(tree) = repo.apply(&before, &snapshots)?
        {
            let names = list_some(snapshots.iter().map(|it| code(it.path.name().as_str())), 10);
            let message = format!("The snapshots that its tests wrote were added: {names}.");
            self.findings.push(Finding::new(Gate::Tests, Severity::Minor, message));
            self.set_work(repo.work(&tree, &self.work.base)?)?;
        }
        self.leave_out(&made)?;
        Ok((self.work.commit != before).then_some(made))
    }

    /// The new files that may be by-products.
    fn candidates(&self) -> Result<BTreeSet<RepoPath>> {
        let repo = &self.context.project.repo;
        let seen = locked(&self.context.checks.config.by_products).seen.clone();
        let series: BTreeSet<_> = seen.iter().filter_map(junk::unnumbered).collect();
        let mut candidates = self.writes.rewritten.clone();
        for TreeChange { path, new, .. } in &self.changes {
            let path = path.name();
            let Some(new) = new.as_ref().filter(|_| self.writes.before.contains_key(&path)) else {
                continue;
            };
            // Build output counts even if it was not rewritten: a build skips what is up to date.
            let is_built = match junk::build_folder(&path) {
                Some(folder) => !repo.has(&format!("{}:{folder}", self.work.base))?,
                None => new.mode == "100755" && repo.is_binary(&new.id)?,
            };
            let is_in_series = junk::unnumbered(&path).is_some_and(|it| series.contains(&it));
            if is_built || is_in_series || junk::is_within(&path, &seen) {
                candidates.insert(path);
            }
        }
        Ok(candidates)
    }

    /// Runs the checks without the possible by-products, and returns those that are confirmed.
    fn made_by_checks(&mut self) -> Result<BTreeSet<RepoPath>> {
        let (context, candidates) = (self.context, self.candidates()?);
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let trial = self.without(&candidates)?;
        let failure = match self.slot.has_set_up(&trial.commit)? {
            true => self.slot.prepare(&trial.commit)?,
            false => self.slot.prepare_again(&trial.commit)?,
        };
        if failure.is_some() {
            return Ok(BTreeSet::new());
        }
        // The files that already exist again were created by `setup`.
        let installed = self.slot.stamps(&candidates.iter().cloned().collect::<Vec<_>>());
        let mut made: BTreeSet<_> = installed.into_keys().collect();
        self.show("finding the files that the checks write");
        let kind = |path: &RepoPath| Utf8Path::new(path.as_str()).extension().map(str::to_owned);
        let kinds: BTreeSet<_> = candidates.iter().map(kind).collect();
        let tracked =
            context.project.repo.entries(&self.work.base)?.into_iter().map(|(path, _)| path.name());
        let tracked =
            self.slot.stamps(&tracked.filter(|it| kinds.contains(&kind(it))).collect::<Vec<_>>());
        let suite = Suite::of_project(&context.project.settings.project)
            .requiring(&self.progress.packet.checks);
        for command in
            suite.commands().chain(context.project.settings.project.lint.iter().map(String::as_str))
        {
            self.slot.run(command)?;
        }
        // A project that commits generated code has checks that write tracked files of that kind.
        let committed: BTreeSet<_> = written_since(self.slot, &tracked).iter().map(kind).collect();
        let remade = differences(self.slot, &context.project.repo, &trial)?;
        let texts = [&self.changes, &self.writes.written, &remade].map(|changes| {
            let blobs =
                changes.iter().filter_map(|it| Some((it.path.name(), &it.new.as_ref()?.id)));
            blobs.collect::<BTreeMap<_, _>>()
        });
        // A log with a timestamp in its name is created again under a different name.
        let is_new = |it: &&TreeChange| it.old.is_none() && !candidates.contains(&it.path.name());
        let series: BTreeSet<_> = remade
            .iter()
            .filter(is_new)
            .filter_map(|it| junk::unnumbered(&it.path.name()))
            .collect();
        let is_in_series = |path: &&RepoPath| {
            !committed.contains(&kind(path))
                && !texts[2].contains_key(*path)
                && junk::unnumbered(path).is_some_and(|it| series.contains(&it))
        };
        made.extend(candidates.iter().filter(is_in_series).cloned());
        for path in candidates.into_iter().filter(|path| texts[2].contains_key(path)) {
            let [workers, checked, remade] = texts.each_ref().map(|blobs| {
                blobs.get(&path).map_or(Ok(None), |blob| context.project.repo.text(blob.as_str()))
            });
            let (workers, checked, remade) = (workers?, checked?, remade?.unwrap_or_default());
            let is_workers = workers.is_some_and(|it| {
                junk::is_written_by_worker(&it, checked.as_deref(), &remade)
                    || !self.writes.rewritten.contains(&path)
                        && junk::is_filled_in(&path, &it, &remade)
            });
            if !is_workers && !committed.contains(&kind(&path)) {
                made.insert(path);
            }
        }
        Ok(made)
    }
}
