//! Changes to the set of packets: the user's edits and additions, a planner's replacements, and
//! queries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Owners, Worklist};
use crate::base::id::{PacketId, PacketNumber};
use crate::base::scope::Scope;
use crate::plan::ownership::Ownership;
use crate::plan::{Packet, Plan};
use crate::run::query::Query;
use crate::run::state::{Answer, PacketProgress, Phase};

impl Worklist {
    /// Takes a new or edited plan. A packet with the same id and task keeps its history, and one
    /// that is unchanged keeps its replacements too.
    pub(in crate::run::state) fn freeze(&mut self, plan: &Plan) {
        let written: Vec<_> = plan.packets.iter().map(|packet| self.upsert(packet)).collect();
        let mut in_plan = Vec::new();
        for &number in &written {
            let after = self[number].packet.after.iter().filter_map(|id| self.written.get(id));
            self.set_after(number, after.copied().collect());
            self.collect_with_replacements(number, &mut in_plan);
        }
        let is_added = |it: &&PacketProgress| it.is_added && !written.contains(&it.number);
        let added = self.written.values().map(|&number| &self[number]).filter(is_added);
        for number in BTreeSet::from_iter(added.map(|it| it.number)) {
            self.collect_with_replacements(number, &mut in_plan);
        }
        self.rename_conflicting_ids(&in_plan);
        let current: BTreeSet<_> = in_plan.iter().copied().collect();
        for progress in &mut self.packets {
            if current.contains(&progress.number) {
                self.by_id.insert(progress.packet.id.clone(), progress.number);
            } else if progress.query.is_none() && !progress.retired {
                retire(progress);
            }
        }
        let parts = in_plan.iter().filter(|&&number| self[number].root != number);
        for part in Vec::from_iter(parts.copied()) {
            self.remove_impossible_after(part);
        }
        self.requeue_skipped();
        in_plan.retain(|&number| self[number].phase != Phase::Replaced);
        self.map_ownership(in_plan);
    }

    /// Puts new packets behind all the others. Merged ones that came from `add` leave the ownership
    /// map, so that it does not grow with the run's age.
    pub(in crate::run::state) fn append(&mut self, packets: &[Packet], is_added: bool) {
        let new: Vec<_> = packets.iter().map(|packet| self.upsert(packet)).collect();
        self.by_id.extend(packets.iter().map(|packet| packet.id.clone()).zip(new.iter().copied()));
        for (&number, packet) in new.iter().zip(packets) {
            let after = packet.after.iter().filter_map(|id| self.by_id.get(id)).copied().collect();
            let progress = self.edit(number);
            (progress.after, progress.is_added) = (after, is_added);
        }
        let mut order = self.owners.in_plan_order.clone();
        order.retain(|&number| !(self[number].is_added && self[number].is_merged()));
        self.map_ownership([order, new].concat());
    }

    /// Puts a packet that has left the ownership map back into it.
    pub(in crate::run::state) fn keep_mapped(&mut self, number: PacketNumber) {
        if self[number].is_added && !self.owners.positions.contains_key(&number) {
            self.map_ownership([&self.owners.in_plan_order[..], &[number]].concat());
        }
    }

    /// Gives the packet a new text, and keeps its history.
    pub(in crate::run::state) fn reword(&mut self, number: PacketNumber, new: &Packet) {
        let progress = self.edit(number);
        let widened = Arc::new(progress.widened(new.clone()));
        let old = std::mem::replace(&mut progress.packet, widened);
        for index in [&mut self.by_id, &mut self.written] {
            index.remove(&old.id);
            index.insert(new.id.clone(), number);
        }
    }

    pub(in crate::run::state) fn share(&mut self, shared: &Scope) {
        if self.shared != *shared {
            self.shared = shared.clone();
            self.remap_ownership();
        }
    }

    /// Renames each replacement whose id the user has since given to a packet of their own.
    fn rename_conflicting_ids(&mut self, in_plan: &[PacketNumber]) {
        let is_written = |p: &&PacketProgress| p.root == p.number;
        let members = in_plan.iter().map(|&number| &self[number]);
        let taken: BTreeSet<_> = members.filter(is_written).map(|p| p.packet.id.clone()).collect();
        for &number in in_plan {
            let (id, root) = (&self[number].packet.id, &self[self[number].root].packet.id);
            if id != root
                && taken.contains(id)
                && let Ok(id) = PacketId::new(&format!("{root}.{id}"))
            {
                Arc::make_mut(&mut self.edit(number).packet).id = id;
            }
        }
    }

    fn collect_with_replacements(&self, number: PacketNumber, in_plan: &mut Vec<PacketNumber>) {
        in_plan.push(number);
        self[number]
            .replacements
            .iter()
            .for_each(|&part| self.collect_with_replacements(part, in_plan));
    }

    fn push(&mut self, packet: Packet) -> PacketNumber {
        let number = PacketNumber::from_index(self.packets.len());
        self.packets.push(PacketProgress::new(number, packet));
        number
    }

    /// Adds a packet of the plan, or updates the known one with the same id and task.
    fn upsert(&mut self, packet: &Packet) -> PacketNumber {
        // A retired packet comes back as itself, since its commit may still be on the branch.
        let known = self.written.get(&packet.id).copied();
        let Some(number) = known.filter(|&known| self[known].packet.task == packet.task) else {
            let number = self.push(packet.clone());
            self.written.insert(packet.id.clone(), number);
            return number;
        };
        let is_done = self.final_replacement(number).phase.is_landed();
        let progress = self.edit(number);
        let was_retired = std::mem::take(&mut progress.retired);
        if was_retired && progress.phase == Phase::Returned {
            (progress.phase, progress.slot) = (Phase::Queued, None);
        }
        let edited = progress.widened(packet.clone());
        let is_edited = edited != *progress.packet;
        if progress.phase == Phase::Replaced && (was_retired || is_edited) && !is_done {
            (progress.phase, progress.replacements) = (Phase::Queued, Vec::new());
            (progress.replans, progress.was_rewritten) = (0, false);
        }
        if is_edited {
            progress.packet = Arc::new(edited);
            reset_after_edit(progress);
        }
        number
    }

    /// Replaces a packet with these. They take its place in the plan's order, and inherit its
    /// `after`.
    pub(in crate::run::state) fn replace(&mut self, number: PacketNumber, packets: &[Packet]) {
        let parts: Vec<_> = packets.iter().map(|packet| self.push(packet.clone())).collect();
        self.by_id
            .extend(packets.iter().map(|packet| packet.id.clone()).zip(parts.iter().copied()));
        let original = &self[number];
        let (root, after) = (original.root, original.after.clone());
        let inherited = original.work().filter(|_| parts.len() == 1).cloned();
        let began = || Some((original.work()?.base.clone(), Scope::default()));
        let mut whole = original.whole.clone().or_else(|| began().filter(|_| parts.len() > 1));
        if let Some((_, files)) = &mut whole {
            files.widen(packets.iter().flat_map(|packet| packet.files.patterns()).cloned());
        }
        // The files that the answers granted are in the packets already.
        let without_files = |answer: &Answer| Answer { files: Vec::new(), ..answer.clone() };
        let answers: Vec<_> = original.answers.iter().map(without_files).collect();
        for (&part, packet) in parts.iter().zip(packets) {
            let own = packet.after.iter().filter_map(|id| self.by_id.get(id));
            let after = own.chain(&after).copied().collect();
            let part = self.edit(part);
            (part.root, part.after) = (root, after);
            (part.inherited, part.answers) = (inherited.clone(), answers.clone());
        }
        parts.iter().for_each(|&part| self.remove_impossible_after(part));
        if let Some(&last) = parts.last() {
            self.edit(last).whole = whole;
        }
        let order = self.owners.in_plan_order.iter();
        let order =
            order.flat_map(
                |other| if *other == number { &parts[..] } else { std::slice::from_ref(other) },
            );
        let order = order.copied().collect();
        let original = self.edit(number);
        (original.phase, original.replacements) = (Phase::Replaced, parts);
        self.map_ownership(order);
    }

    pub(in crate::run::state) fn add_query(&mut self, query: &Query) -> PacketNumber {
        let number = self.push(query.packet());
        self.edit(number).query = Some(Arc::new(query.clone()));
        self.queries.push(number);
        self.open += 1;
        self.reindex(number);
        number
    }

    /// Rebuilds the ownership map. Call it after a packet's files have changed.
    pub(in crate::run::state) fn remap_ownership(&mut self) {
        self.map_ownership(self.owners.in_plan_order.clone());
    }

    fn map_ownership(&mut self, in_plan_order: Vec<PacketNumber>) {
        let packets: Vec<&Packet> = in_plan_order.iter().map(|&n| &*self[n].packet).collect();
        let positions: BTreeMap<_, _> = in_plan_order.iter().copied().zip(0..).collect();
        let needs = |&number: &PacketNumber| {
            let replacements =
                self[number].after.iter().map(|&other| self.final_replacement(other).number);
            replacements.filter_map(|other| positions.get(&other).copied()).collect()
        };
        let ownership =
            Ownership::with_after(&packets, &self.shared, in_plan_order.iter().map(needs));
        self.owners = Arc::new(Owners { ownership, in_plan_order, positions });
        self.reindex_all();
    }
}

fn retire(progress: &mut PacketProgress) {
    progress.retired = true;
    // The hidden checks' commands were stored only in the plan.
    Arc::make_mut(&mut progress.packet).hidden_checks.clear();
    if !matches!(progress.phase, Phase::Landed { .. } | Phase::Working | Phase::Replaced) {
        progress.phase = Phase::Returned;
    }
}

/// Resets a packet that the user has edited. The edit may answer its question, and work that passed
/// the old gates has not passed the new.
fn reset_after_edit(progress: &mut PacketProgress) {
    if let Some(attempt) = progress.attempts.last_mut() {
        attempt.outdated = true;
    }
    if matches!(progress.phase, Phase::Waiting { .. } | Phase::Consulting { .. } | Phase::Shelved) {
        progress.phase = Phase::Queued;
    } else if progress.phase == Phase::Integrating {
        progress.phase = if progress.slot.is_some() { Phase::Verifying } else { Phase::Queued };
    }
}
