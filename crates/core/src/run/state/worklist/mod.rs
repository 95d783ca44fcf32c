//! A run's packets, indexed so that a turn costs what changed and not the size of the plan.
//!
//! Every pending packet is in exactly one place: `ready`, `doomed`, or `behind` one open packet.
//! It is looked at again only when that packet ends.

mod amend;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{PacketProgress, Phase};
use crate::base::id::{PacketId, PacketNumber};
use crate::base::path::RepoPath;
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
    /// The ownership, and the packet at each of its positions.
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
    /// One of its `after` will not land.
    Doomed(PacketNumber),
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
    open: usize,
    active: BTreeSet<PacketNumber>,
    waiting: BTreeSet<PacketNumber>,
    /// Longest chain first, then plan order.
    ready: BTreeSet<(Reverse<usize>, usize, PacketNumber)>,
    doomed: BTreeMap<PacketNumber, PacketNumber>,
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
    /// Every packet that the run has had, retired ones and errands too.
    pub fn all(&self) -> &[PacketProgress] {
        &self.packets
    }

    /// All but the errands.
    pub fn planned(&self) -> impl Iterator<Item = &PacketProgress> + Clone {
        self.packets.iter().filter(|progress| progress.query.is_none())
    }

    pub(crate) fn in_plan_order(&self) -> impl Iterator<Item = &PacketProgress> {
        self.owners.in_plan_order.iter().map(|&number| &self[number])
    }

    /// The packets that were edited, in order, so that an onlooker need not look at the others.
    /// A frozen plan may change any packet, and is not listed.
    pub(crate) fn edits(&self) -> &[PacketNumber] {
        &self.edits
    }

    /// The user's packets whose work is all on their branch, be it through replacements.
    pub fn merged(&self) -> impl Iterator<Item = &PacketProgress> {
        let is_merged = |p: &&PacketProgress| {
            matches!(self.heir(p.number).phase, Phase::Landed { merged: true, .. })
        };
        self.planned().filter(|p| !p.retired && p.root == p.number).filter(is_merged)
    }

    /// The packet that has this id now, or had it last.
    pub fn find(&self, id: &str) -> Option<&PacketProgress> {
        self.by_id.get(&PacketId::new(id).ok()?).map(|&number| &self[number])
    }

    /// The packet of the current plan with the same id and task.
    pub fn twin(&self, packet: &Packet) -> Option<&PacketProgress> {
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

    /// Those that wait for the user, the planner or the council.
    pub fn waiting(&self) -> impl Iterator<Item = &PacketProgress> {
        self.waiting.iter().map(|&number| &self[number])
    }

    pub(crate) fn open_queries(&self) -> impl Iterator<Item = &PacketProgress> {
        self.queries.iter().map(|&number| &self[number]).filter(|query| query.phase.is_open())
    }

    /// The packet that answers for this one now: itself, unless it was replaced.
    pub fn heir(&self, number: PacketNumber) -> &PacketProgress {
        self[number].replacements.last().map_or(&self[number], |&last| self.heir(last))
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

    /// A pending packet, and the one of its `after` that will not land.
    pub fn doomed(&self) -> Option<(&PacketProgress, &PacketProgress)> {
        self.doomed.first_key_value().map(|(&packet, &cause)| (&self[packet], &self[cause]))
    }

    pub fn after(&self, number: PacketNumber) -> impl Iterator<Item = &PacketProgress> {
        let Owners { ownership, in_plan_order, positions } = &*self.owners;
        let after = positions.get(&number).map_or(&[][..], |&position| ownership.after(position));
        after.iter().map(|&position| &self[in_plan_order[position]])
    }

    /// Whether the two may not run together.
    pub fn conflict(&self, a: PacketNumber, b: PacketNumber) -> bool {
        match (self.owners.positions.get(&a), self.owners.positions.get(&b)) {
            (Some(&a), Some(&b)) => self.owners.ownership.conflict(a, b),
            _ => self[a].packet.files.overlaps(&self[b].packet.files),
        }
    }

    pub fn obstacle(&self, number: PacketNumber) -> Option<Obstacle> {
        self.earlier_obstacle(number).or_else(|| self.holder(number).map(Obstacle::Behind))
    }

    /// What stands before it in the plan's order.
    fn earlier_obstacle(&self, number: PacketNumber) -> Option<Obstacle> {
        if let Some(lost) = self.after(number).find(|other| other.phase.is_given_up()) {
            return Some(Obstacle::Doomed(lost.number));
        }
        if let Some(unlanded) = self.after(number).filter(|other| other.phase.is_open()).last() {
            return Some(Obstacle::Behind(unlanded.number));
        }
        let Owners { ownership, in_plan_order, positions } = &*self.owners;
        let is_open = |position: usize| self[in_plan_order[position]].phase.is_open();
        let blocker = ownership.blocker(*positions.get(&number)?, is_open)?;
        Some(Obstacle::Behind(in_plan_order[blocker]))
    }

    /// Who has its files now. After a `retry` or an answer, that may be a later packet.
    pub(crate) fn holder(&self, number: PacketNumber) -> Option<PacketNumber> {
        let mut holders = self.active.iter().chain(&self.waiting).copied();
        holders.find(|&other| other != number && self.conflict(number, other))
    }

    /// For everything but the phase, which only [`Self::set_phase`] changes.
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
            // Rare, and it can put an obstacle in the way of any packet.
            return self.sort_all();
        }
        self.open -= usize::from(!phase.is_open());
        self.active.remove(&number);
        self.waiting.remove(&number);
        self.doomed.remove(&number);
        if let Some(key) = self.urgency(number) {
            self.ready.remove(&key);
        }
        self.sort(number);
        if !phase.is_open() {
            for next in self.behind.remove(&number).unwrap_or_default() {
                self.sort(next);
            }
            self.doom_dependents(number);
        }
    }

    /// They may be parked behind someone else, but need not wait to learn that they are skipped.
    fn doom_dependents(&mut self, number: PacketNumber) {
        let owners = Arc::clone(&self.owners);
        let Some(&position) = owners.positions.get(&number) else { return };
        if self[number].phase.is_given_up() {
            for &dependent in owners.ownership.dependents(position) {
                self.sort(owners.in_plan_order[dependent]);
            }
        }
    }

    /// Those that still stand behind a failure are skipped again. The caller sorts afterwards.
    pub(super) fn revive_skipped(&mut self) {
        for progress in &mut self.packets {
            if matches!(progress.phase, Phase::Skipped { .. }) && !progress.retired {
                progress.phase = Phase::Queued;
                self.edits.push(progress.number);
            }
        }
    }

    /// Changes many phases for the price of one.
    pub(super) fn set_phases(&mut self, phases: impl IntoIterator<Item = (PacketNumber, Phase)>) {
        for (number, phase) in phases {
            let progress = self.edit(number);
            progress.slot = progress.slot.take().filter(|_| phase.is_active());
            progress.phase = phase;
        }
        self.sort_all();
    }

    fn sort_all(&mut self) {
        self.open = self.packets.iter().filter(|progress| progress.phase.is_open()).count();
        self.active.clear();
        self.waiting.clear();
        self.ready.clear();
        self.doomed.clear();
        self.behind.clear();
        (0..self.packets.len()).for_each(|index| self.sort(PacketNumber::from_index(index)));
    }

    /// Files one packet under its phase.
    fn sort(&mut self, number: PacketNumber) {
        let phase = &self[number].phase;
        if phase.is_active() {
            self.active.insert(number);
        } else if matches!(phase, Phase::Waiting { .. } | Phase::Consulting { .. }) {
            self.waiting.insert(number);
        } else if phase.is_pending() {
            match self.earlier_obstacle(number) {
                Some(Obstacle::Doomed(cause)) => drop(self.doomed.insert(number, cause)),
                Some(Obstacle::Behind(other)) => self.behind.entry(other).or_default().push(number),
                None => self.ready.extend(self.urgency(number)),
            }
        }
    }

    fn urgency(&self, number: PacketNumber) -> Option<(Reverse<usize>, usize, PacketNumber)> {
        if self[number].query.is_some() {
            return Some((Reverse(usize::MAX), 0, number));
        }
        let position = *self.owners.positions.get(&number)?;
        let ownership = &self.owners.ownership;
        Some((Reverse(ownership.chain(position)), ownership.rank(position), number))
    }
}
