//! Keeps the `after` of a planner's replacements in step with the user's plan, which wins.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Worklist;
use crate::base::id::PacketNumber;

impl Worklist {
    /// Sets a packet's `after`. Its replacements inherit that in place of the old one.
    pub(super) fn set_after(&mut self, number: PacketNumber, after: Vec<PacketNumber>) {
        let old = std::mem::replace(&mut self.edit(number).after, after.clone());
        for part in self[number].replacements.clone() {
            let is_own = |other: &&PacketNumber| {
                !old.contains(other) || self[part].packet.after.contains(&self[**other].packet.id)
            };
            let all: BTreeSet<_> = self[part].after.iter().filter(is_own).chain(&after).collect();
            self.set_after(part, all.into_iter().copied().collect());
        }
    }

    /// Stops a replacement from waiting for what cannot go first: a sweep, or a packet that itself
    /// waits for the replaced one. The planner's order may have been possible when it was given.
    pub(super) fn remove_impossible_after(&mut self, part: PacketNumber) {
        let (root, is_sweep) = (self[part].root, self[part].packet.sweep);
        for other in self[part].after.clone() {
            let is_planners = self[other].root != root && !self[root].after.contains(&other);
            let is_last = self[other].packet.sweep && !is_sweep;
            if is_last || is_planners && self.waits_for(other, root) {
                let id = self[other].packet.id.clone();
                let progress = self.edit(part);
                progress.after.retain(|&it| it != other);
                Arc::make_mut(&mut progress.packet).after.retain(|it| *it != id);
            }
        }
    }

    /// Whether a chain of `after` leads to the user's packet `root`, or to one of its replacements.
    fn waits_for(&self, start: PacketNumber, root: PacketNumber) -> bool {
        let (mut seen, mut pending) = (BTreeSet::from([start]), vec![start]);
        while let Some(next) = pending.pop() {
            let needed = self[next].after.iter().chain(&self[next].replacements);
            pending.extend(needed.filter(|&&it| !self[it].retired && seen.insert(it)));
        }
        seen.iter().any(|&it| self[it].root == root)
    }
}
