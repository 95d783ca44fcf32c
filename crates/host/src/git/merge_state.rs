//! Decides whether a branch holds a packet's change now.
//!
//! A commit has the change if it has the packet's trailers, or makes the same edits. From there the
//! branch's first-parent line is followed: a commit that names it as reverted or undoes its edits
//! takes it out, and one that reverts that or makes the edits again puts it back. What later
//! packets do to it is part of their task, and never counts as a revert.

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::merged::PacketKey;

use super::history::{Commit, History, SEARCH_DEPTH};
use super::patch::{CommitPair, Patch};
use crate::sys::error::Result;

/// Up to this many commits, checking each one is quicker than asking git which ones matter.
const FEW_STEPS: usize = 32;
const MAX_PATHS: usize = 100;
/// How many packets one commit may be found to revert together, where they changed the same lines.
const LONGEST_ROLLBACK: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct SoughtChange {
    pub(crate) key: Option<PacketKey>,
    /// The commit in which the change was last found.
    pub(crate) holder: Option<ObjectId>,
    pub(crate) known: Option<KnownCommit>,
}

/// The commit in which a run made a change. It lets the change be found under any message.
#[derive(Clone)]
pub(crate) struct KnownCommit {
    /// Where the change starts, if not at the commit's parent.
    pub(crate) from: Option<ObjectId>,
    pub(crate) commit: ObjectId,
    /// The run's last commit, since a squash shows a file only as the last packet left it.
    pub(crate) last: Option<ObjectId>,
    /// Only a commit that this one does not hold can be a copy.
    pub(crate) base: ObjectId,
}

/// Whether a branch holds a change. A variant's commit is the one that brought the change.
pub(crate) enum MergeState {
    Merged(ObjectId),
    Reverted(ObjectId),
    Absent,
}

impl History<'_> {
    pub(crate) fn merge_state(&self, sought: &SoughtChange) -> Result<MergeState> {
        let by_key = sought.key.as_ref().and_then(|key| self.commits_by_key.get(key));
        let holder = sought.holder.as_ref().and_then(|id| self.positions.get(id.as_str()));
        let mut reverted = None;
        for &position in by_key.into_iter().flatten().chain(holder) {
            let id = self.commits[position].id.clone();
            if self.is_in_force(position, sought)? {
                return Ok(MergeState::Merged(id));
            }
            reverted.get_or_insert(id);
        }
        for copy in self.copies(sought)?.into_iter().rev() {
            let id = self.commits[copy].id.clone();
            if self.is_in_force(copy, sought)? {
                return Ok(MergeState::Merged(id));
            }
            reverted.get_or_insert(id);
        }
        Ok(reverted.map_or(MergeState::Absent, MergeState::Reverted))
    }

    /// The patch of the known commit. `None` if there is no known commit, or git has pruned it.
    fn known_patch(&self, sought: &SoughtChange) -> Result<Option<Patch<'_>>> {
        let Some(KnownCommit { from, commit, .. }) = &sought.known else { return Ok(None) };
        let from =
            from.clone().map_or_else(|| self.repo.surviving_parent(commit), |it| Ok(Some(it)))?;
        from.map(|from| Patch::new(self.repo, (&from, commit))).transpose()
    }

    /// The commits that make the known change, oldest first.
    fn copies(&self, sought: &SoughtChange) -> Result<Vec<usize>> {
        let known = sought.known.as_ref().filter(|known| known.base != self.head);
        let Some(known) = known.filter(|_| !self.steps.is_empty()) else { return Ok(Vec::new()) };
        let Some(patch) = self.known_patch(sought)? else { return Ok(Vec::new()) };
        let base = if self.repo.has(known.base.as_str())? { &known.base } else { &known.commit };
        let mut copies = Vec::new();
        for step in self.steps_touching(&patch, self.fork(base)?)? {
            let Some(pair) = self.pair_at(step) else { continue };
            if patch.is_touched_by(pair)?
                && (patch.is_made_by(pair)? || self.is_made_by_squash(&patch, known, pair)?)
            {
                copies.push(self.steps[step].commit);
            }
        }
        Ok(copies)
    }

    fn is_made_by_squash(
        &self,
        patch: &Patch,
        known: &KnownCommit,
        pair: CommitPair,
    ) -> Result<bool> {
        let Some(last) = &known.last else { return Ok(false) };
        Ok(self.repo.has(last.as_str())?
            && patch.extended_to(last)?.is_made_by(pair)?
            && self.repo.is_ancestor(&known.commit, last)?)
    }

    /// Whether the change that this commit brought is still in force.
    fn is_in_force(&self, position: usize, sought: &SoughtChange) -> Result<bool> {
        let Some(&entry_step) = self.step_by_commit.get(&position) else { return Ok(true) };
        let commit = &self.commits[position];
        let is_own = commit.message.packets.len() == 1
            && commit.message.keys().any(|key| Some(key) == sought.key.as_ref())
            && !self.was_amended_out(commit, sought)?;
        let is_on_line = self.steps[entry_step].commit == position;
        if is_own && is_on_line && self.last_by_user.is_none_or(|step| step < entry_step) {
            return Ok(true);
        }
        let known = if is_own { None } else { self.known_patch(sought)? };
        let source = sought.known.as_ref().filter(|_| known.is_some()).map(|known| &known.commit);
        let patch = match (known, commit.parents.first()) {
            (Some(known), _) => known,
            (None, Some(parent)) => Patch::new(self.repo, (parent, &commit.id))?,
            // A root commit, or the edge of a shallow clone, shows no change.
            (None, None) => Patch::new(self.repo, (&commit.id, &commit.id))?,
        };
        if patch.is_intact_at(&self.head)? {
            return Ok(true);
        }
        // A merge or a squash may have left the change out.
        let entry = &self.commits[self.steps[entry_step].commit].id;
        let entering = (source.unwrap_or(&commit.id), entry);
        let in_force = !patch.is_undone_by(entering)? || patch.is_moved_by(entering)?;
        self.follow(&patch, entry_step, in_force, vec![&commit.id, entry])
    }

    /// Whether it is the run's own commit, rewritten to keep its trailers and lose its change.
    fn was_amended_out(&self, commit: &Commit, sought: &SoughtChange) -> Result<bool> {
        let known = sought.known.as_ref().filter(|known| known.commit != commit.id);
        let Some(known) = known else { return Ok(false) };
        let Some(patch) = self.known_patch(sought)? else { return Ok(false) };
        let rewrite = (&known.commit, &commit.id);
        Ok(self.repo.author_line(&known.commit)? == self.repo.author_line(&commit.id)?
            && patch.is_undone_by(rewrite)?
            && !patch.is_moved_by(rewrite)?)
    }

    /// Follows the later steps, and returns whether the change is in force after them. `makers` are
    /// the commits whose revert takes the change out.
    fn follow<'c>(
        &'c self,
        patch: &Patch,
        entry_step: usize,
        mut in_force: bool,
        mut makers: Vec<&'c ObjectId>,
    ) -> Result<bool> {
        let mut undoers = Vec::new();
        for step in self.steps_touching(patch, entry_step + 1)? {
            let Some(pair) = self.pair_at(step) else { continue };
            if !patch.files.is_empty() && !patch.is_touched_by(pair)? {
                continue;
            }
            let brought = self.steps[step].brought.iter().map(|&commit| &self.commits[commit]);
            let mut is_named = false;
            for commit in brought {
                if reverts_any(commit, if in_force { &makers } else { &undoers }) {
                    (in_force, is_named) = (!in_force, true);
                    if in_force { &mut makers } else { &mut undoers }.push(&commit.id);
                }
            }
            let flips = !is_named
                && match in_force {
                    true => {
                        !self.steps[step].is_by_packets
                            && self.takes_out(patch, entry_step, pair)?
                    }
                    false => patch.is_made_by(pair)?,
                };
            in_force ^= flips;
            if flips || is_named {
                if in_force { &mut makers } else { &mut undoers }.push(pair.1);
            }
        }
        Ok(in_force)
    }

    fn takes_out(&self, patch: &Patch, entry_step: usize, pair: CommitPair) -> Result<bool> {
        let mut is_out = patch.is_undone_by(pair)?;
        // If it was reverted together with earlier packets, its files are as they were before
        // those.
        let earlier =
            (0..=entry_step).rev().take_while(|&s| s == entry_step || self.steps[s].is_by_packets);
        for (before, _) in earlier.take(LONGEST_ROLLBACK).filter_map(|step| self.pair_at(step)) {
            is_out = is_out || patch.is_alike_at(before, pair.1)?;
        }
        Ok(is_out && !patch.is_moved_by(pair)?)
    }

    fn pair_at(&self, step: usize) -> Option<CommitPair<'_>> {
        let commit = &self.commits[self.steps[step].commit];
        Some((commit.parents.first()?, &commit.id))
    }

    /// The steps from `first` on, without most of those that leave the patch's files alone.
    fn steps_touching(&self, patch: &Patch, first: usize) -> Result<Vec<usize>> {
        let all = first..self.steps.len();
        let start = self.steps.get(first).and_then(|_| self.pair_at(first));
        let is_worth_asking = all.len() > FEW_STEPS && !patch.files.is_empty();
        let Some((start, _)) = start.filter(|_| is_worth_asking) else { return Ok(all.collect()) };
        let range = format!("{start}..{}", self.head);
        let paths = patch.files.iter().take(MAX_PATHS).map(|file| file.path.as_path());
        let git = self.repo.git(&["rev-list", "--first-parent", SEARCH_DEPTH, &range, "--"]);
        let listed = git.args(paths).text()?;
        Ok(listed.lines().rev().filter_map(|id| self.step_of(&ObjectId::parse(id)?)).collect())
    }
}

fn reverts_any(commit: &Commit, others: &[&ObjectId]) -> bool {
    let mut hashes = commit.message.reverts.iter();
    hashes.any(|hash| others.iter().any(|other| other.as_str().starts_with(hash)))
}
