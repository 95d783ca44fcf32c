//! A run's packets, indexed so that a turn's cost depends on what changed and not on the size of
//! the plan.
//!
//! Every pending packet is in exactly one index: `ready`, `to_skip`, or `behind` one open packet.
//! It is re-examined only when that packet ends.

mod changes;
mod part_order;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{PacketProgress, Phase};
use crate::base::id::{PacketId, PacketNumber};
use crate::base::path::RepoPath;
use crate::base::scope::Scope;
use crate::plan::Packet;
use crate::plan::ownership::Ownership;

/// The current plan's ownership map, by packet number.
#[derive(Clone, Debug, Default)]
pub struct Owners {
    ownership: Ownership,
    in_plan_order: Vec<PacketNumber>,
    positions: BTreeMap<PacketNumber, usize>,
}

impl Owners {
    /// Returns the ownership map, and the packet at each of its positions.
    pub(crate) fn map(&self) -> (&Ownership, &[PacketNumber]) {
        (&self.ownership, &self.in_plan_order)
    }

    pub fn of(&self, path: &RepoPath) -> impl Iterator<Item = PacketNumber> {
        self.ownership.owners(path).into_iter().map(|position| self.in_plan_order[position])
    }
}

/// Why a pending packet cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// This packet, which it comes `after`, will not land.
    FailedDependency(PacketNumber),
    /// It waits for this packet to end.
    Behind(PacketNumber),
}

#[derive(Clone, Debug, Default)]
pub struct Worklist {
    packets: Vec<PacketProgress>,
    by_id: BTreeMap<PacketId, PacketNumber>,
    /// The user's own packets. A planner's replacement may have taken over the id of one.
    written: BTreeMap<PacketId, PacketNumber>,
    queries: Vec<PacketNumber>,
    owners: Arc<Owners>,
    shared: Scope,
    open: usize,
    active: BTreeSet<PacketNumber>,
    waiting: BTreeSet<PacketNumber>,
    /// Longest chain first, then plan order.
    ready: BTreeSet<(Reverse<usize>, usize, PacketNumber)>,
    to_skip: BTreeMap<PacketNumber, PacketNumber>,
    behind: BTreeMap<PacketNumber, Vec<PacketNumber>>,
    edits: Vec<PacketNumber>,
}

impl std::ops::Index<PacketNumber> for Worklist {
    type Output = PacketProgress;

    fn index(&self, number: PacketNumber) -> &PacketProgress {
        &self.packets[number.index()]
    }
}

impl Worklist {
    /// Every packet that the run has had, including retired ones and queries.
    pub fn all(&self) -> &[PacketProgress] {
        &self.packets
    }

    /// Every packet but the queries.
    pub fn planned(&self) -> impl Iterator<Item = &PacketProgress> + Clone {
        self.packets.iter().filter(|progress| progress.query.is_none())
    }

    pub(crate) fn in_plan_order(&self) -> impl Iterator<Item = &PacketProgress> {
        self.owners.in_plan_order.iter().map(|&number| &self[number])
    }

    /// The packets that were edited, in order, so that a follower need not look at the others. The
    /// changes of a frozen plan, which may affect any packet, are not listed.
    pub(crate) fn edits(&self) -> &[PacketNumber] {
        &self.edits
    }

    /// The user's packets whose work is all merged, either their own or their replacements'.
    pub fn merged(&self) -> impl Iterator<Item = &PacketProgress> {
        let is_merged = |p: &&PacketProgress| {
            matches!(self.final_replacement(p.number).phase, Phase::Landed { merged: true, .. })
        };
        self.planned().filter(|p| !p.retired && p.root == p.number).filter(is_merged)
    }

    /// The packet that has this id now, or had it last.
    pub fn find(&self, id: &str) -> Option<&PacketProgress> {
        self.by_id.get(&PacketId::new(id).ok()?).map(|&number| &self[number])
    }

    /// The packet of the current plan with the same id and task.
    pub fn find_same_task(&self, packet: &Packet) -> Option<&PacketProgress> {
        let known = &self[*self.written.get(&packet.id)?];
        (!known.retired && known.packet.task == packet.task).then_some(known)
    }

    pub fn owners(&self) -> &Arc<Owners> {
        &self.owners
    }

    pub fn has_open(&self) -> bool {
        self.open > 0
    }

    pub fn open(&self) -> usize {
        self.open
    }

    pub fn active(&self) -> impl Iterator<Item = &PacketProgress> {
        self.active.iter().map(|&number| &self[number])
    }

    /// The packets that wait for the user, the planner or the council.
    pub fn waiting(&self) -> impl Iterator<Item = &PacketProgress> {
        self.waiting.iter().map(|&number| &self[number])
    }

    pub(crate) fn open_queries(&self) -> impl Iterator<Item = &PacketProgress> {
        self.queries.iter().map(|&number| &self[number]).filter(|query| query.phase.is_open())
    }

    /// Follows a packet's last replacements to the one that now has its requirements. That is the
    /// packet itself unless it was replaced.
    pub fn final_replacement(&self, number: PacketNumber) -> &PacketProgress {
        self[number].replacements.last().map_or(&self[number], |&last| self.final_replacement(last))
    }

    /// The user's packet that this one is, or descends from.
    pub fn root_of(&self, progress: &PacketProgress) -> &PacketProgress {
        &self[progress.root]
    }

    /// Whether `later` is `earlier`, or comes after it by any chain of `after`.
    pub(crate) fn builds_on(&self, later: PacketNumber, earlier: PacketNumber) -> bool {
        let (mut seen, mut pending) = (BTreeSet::from([later]), vec![later]);
        while let Some(number) = pending.pop() {
            pending.extend(self.after(number).map(|p| p.number).filter(|&p| seen.insert(p)));
        }
        seen.contains(&earlier)
    }

    /// The pending packets that no other packet holds up, the most urgent first.
    pub fn ready(&self) -> impl Iterator<Item = &PacketProgress> {
        let candidates = self.ready.iter().map(|&(_, _, number)| &self[number]);
        candidates.filter(|candidate| self.holder(candidate.number).is_none())
    }

    /// Returns a pending packet to skip, and the one of its `after` that will not land.
    pub fn to_skip(&self) -> Option<(&PacketProgress, &PacketProgress)> {
        self.to_skip.first_key_value().map(|(&packet, &cause)| (&self[packet], &self[cause]))
    }

    pub fn after(&self, number: PacketNumber) -> impl Iterator<Item = &PacketProgress> {
        let Owners { ownership, in_plan_order, positions } = &*self.owners;
        let after = positions.get(&number).map_or(&[][..], |&position| ownership.after(position));
        after.iter().map(|&position| &self[in_plan_order[position]])
    }

    /// Whether the two may not run together.
    pub fn conflict(&self, a: PacketNumber, b: PacketNumber) -> bool {
        let share_files = match (self.owners.positions.get(&a), self.owners.positions.get(&b)) {
            (Some(&a), Some(&b)) => self.owners.ownership.conflict(a, b),
            _ => self[a].packet.files.overlaps(&self[b].packet.files),
        };
        share_files || self.claims_from(a, b) || self.claims_from(b, a)
    }

    /// Whether the packet has claimed a file that the other owns or has claimed too.
    fn claims_from(&self, claimant: PacketNumber, other: PacketNumber) -> bool {
        let (mut claims, other) = (self[claimant].claims.iter(), &self[other]);
        claims.any(|path| other.claims.contains(path) || other.packet.files.contains(path))
    }

    /// Whether the packet has claimed a file from one that is under way.
    pub(crate) fn has_contested_claim(&self, number: PacketNumber) -> bool {
        let mut others = self.active.iter().chain(&self.waiting);
        !self[number].claims.is_empty()
            && others.any(|&other| other != number && self.claims_from(number, other))
    }

    pub(crate) fn is_shared(&self, path: &RepoPath) -> bool {
        self.shared.contains(path)
    }

    /// Records the files that the packet's work changes. An open packet claims them.
    pub(super) fn set_changed(&mut self, number: PacketNumber, changed: &[RepoPath]) {
        self.edit(number).changed = changed.iter().cloned().collect();
        let claims = self[number].taken().filter(|path| !self.is_shared(path)).cloned().collect();
        self.edit(number).claims = claims;
    }

    pub fn obstacle(&self, number: PacketNumber) -> Option<Obstacle> {
        self.earlier_obstacle(number).or_else(|| self.holder(number).map(Obstacle::Behind))
    }

    /// Returns what blocks the packet among its `after` and the packets before it in the plan.
    fn earlier_obstacle(&self, number: PacketNumber) -> Option<Obstacle> {
        if let Some(lost) = self.after(number).find(|other| other.phase.is_given_up()) {
            return Some(Obstacle::FailedDependency(lost.number));
        }
        if let Some(unlanded) = self.after(number).filter(|other| other.phase.is_open()).last() {
            return Some(Obstacle::Behind(unlanded.number));
        }
        let Owners { ownership, in_plan_order, positions } = &*self.owners;
        let is_open = |position: usize| self[in_plan_order[position]].phase.is_open();
        let blocker = ownership.blocker(*positions.get(&number)?, is_open)?;
        Some(Obstacle::Behind(in_plan_order[blocker]))
    }

    /// Returns an active or waiting packet that shares files with this one. After a `retry` or an
    /// answer, that may be a later packet. Otherwise it returns the one under revision that this
    /// one builds on, unless that has to wait itself.
    pub(crate) fn holder(&self, number: PacketNumber) -> Option<PacketNumber> {
        let mut holders = self.active.iter().chain(&self.waiting).copied();
        let goes_first = |&other: &PacketNumber| {
            self[other].phase.is_open() && self.earlier_obstacle(other).is_none()
        };
        (holders.find(|&other| other != number && self.conflict(number, other)))
            .or_else(|| self[number].lands_after.filter(goes_first))
    }

    /// Borrows a packet mutably, and records the edit. Its phase must be changed with
    /// [`Self::set_phase`].
    pub(super) fn edit(&mut self, number: PacketNumber) -> &mut PacketProgress {
        self.edits.push(number);
        &mut self.packets[number.index()]
    }

    pub(super) fn set_phase(&mut self, number: PacketNumber, phase: Phase) {
        let progress = self.edit(number);
        let before = std::mem::replace(&mut progress.phase, phase.clone());
        if !phase.is_active() {
            progress.slot = None;
        }
        if !before.is_open() || (before.is_pending() && !phase.is_active() && phase.is_open()) {
            // This is rare, and it can block any other packet.
            return self.reindex_all();
        }
        self.open -= usize::from(!phase.is_open());
        self.active.remove(&number);
        self.waiting.remove(&number);
        self.to_skip.remove(&number);
        if let Some(key) = self.priority(number) {
            self.ready.remove(&key);
        }
        self.reindex(number);
        if !phase.is_open() {
            for next in self.behind.remove(&number).unwrap_or_default() {
                self.reindex(next);
            }
            self.reindex_dependents(number);
        }
    }

    /// Reindexes the dependents of a packet that was given up. They may be `behind` another packet,
    /// but can be skipped at once.
    fn reindex_dependents(&mut self, number: PacketNumber) {
        let owners = Arc::clone(&self.owners);
        let Some(&position) = owners.positions.get(&number) else { return };
        if self[number].phase.is_given_up() {
            for &dependent in owners.ownership.dependents(position) {
                self.reindex(owners.in_plan_order[dependent]);
            }
        }
    }

    /// Requeues the skipped packets. Those that still come after a failure are skipped again. The
    /// caller must reindex afterwards.
    pub(super) fn requeue_skipped(&mut self) {
        for progress in &mut self.packets {
            if matches!(progress.phase, Phase::Skipped { .. }) && progress.is_wanted() {
                progress.phase = Phase::Queued;
                self.edits.push(progress.number);
            }
        }
    }

    /// Changes many phases, and reindexes only once.
    pub(super) fn set_phases(&mut self, phases: impl IntoIterator<Item = (PacketNumber, Phase)>) {
        for (number, phase) in phases {
            let progress = self.edit(number);
            progress.slot = progress.slot.take().filter(|_| phase.is_active());
            progress.phase = phase;
        }
        self.reindex_all();
    }

    fn reindex_all(&mut self) {
        self.open = self.packets.iter().filter(|progress| progress.phase.is_open()).count();
        self.active.clear();
        self.waiting.clear();
        self.ready.clear();
        self.to_skip.clear();
        self.behind.clear();
        (0..self.packets.len()).for_each(|index| self.reindex(PacketNumber::from_index(index)));
    }

    /// Puts one packet in the index for its phase.
    fn reindex(&mut self, number: PacketNumber) {
        let phase = &self[number].phase;
        if phase.is_active() {
            self.active.insert(number);
        } else if matches!(phase, Phase::Waiting { .. } | Phase::Consulting { .. }) {
            self.waiting.insert(number);
        } else if phase.is_pending() {
            match self.earlier_obstacle(number) {
                Some(Obstacle::FailedDependency(cause)) => drop(self.to_skip.insert(number, cause)),
                Some(Obstacle::Behind(other)) => self.behind.entry(other).or_default().push(number),
                None => self.ready.extend(self.priority(number)),
            }
        }
    }

    fn priority(&self, number: PacketNumber) -> Option<(Reverse<usize>, usize, PacketNumber)> {
        if self[number].query.is_some() {
            return Some((Reverse(usize::MAX), 0, number));
        }
        let position = *self.owners.positions.get(&number)?;
        let ownership = &self.owners.ownership;
        Some((Reverse(ownership.chain(position)), ownership.rank(position), number))
    }
}
