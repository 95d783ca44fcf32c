//! Which packets build on which. One builds on another if it comes `after` it, or changed one of
//! the same files later. Shared files do not count.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use crate::base::id::PacketNumber;

/// The packets on the run's branch, oldest first, each with those there that it directly builds on.
pub type Foundations = Vec<(PacketNumber, BTreeSet<PacketNumber>)>;

impl State {
    pub fn foundations(&self) -> Foundations {
        let worklist = &self.worklist;
        let (mut all, mut earlier) = (Vec::new(), BTreeSet::new());
        let (mut last_to_change, mut unknown) = (BTreeMap::new(), BTreeSet::new());
        for progress in self.branch.landed.iter().map(|landing| &worklist[landing.packet]) {
            let packet = progress.number;
            let after = worklist.after(packet).map(|other| other.number);
            let mut below: BTreeSet<_> = after.filter(|other| earlier.contains(other)).collect();
            let paths = progress.changed.iter().filter(|path| !worklist.is_shared(path));
            below.extend(paths.filter_map(|path| last_to_change.insert(path, packet)));
            // Where the journal does not say what was changed, all that is owned counts.
            let is_unknown = progress.changed.is_empty() && progress.has_changes();
            let others = if is_unknown { &earlier } else { &unknown };
            below.extend(others.iter().filter(|&&other| worklist.conflict(packet, other)));
            unknown.extend(is_unknown.then_some(packet));
            earlier.insert(packet);
            all.push((packet, below));
        }
        all
    }

    /// Those of `packets` that are on the branch, with all that they build on, oldest first.
    pub fn with_foundations(&self, packets: &[PacketNumber]) -> Vec<PacketNumber> {
        let (mut needed, mut found) = (BTreeSet::from_iter(packets.iter().copied()), Vec::new());
        for (packet, below) in self.foundations().into_iter().rev() {
            if needed.contains(&packet) {
                needed.extend(below);
                found.push(packet);
            }
        }
        found.reverse();
        found
    }

    /// The packet, any that replace it, and the unmerged ones that build on them.
    pub fn with_dependents(&self, packet: PacketNumber) -> BTreeSet<PacketNumber> {
        let mut dependents = BTreeMap::<_, Vec<_>>::new();
        let after = self.worklist.in_plan_order().flat_map(|later| {
            let earlier = self.worklist.after(later.number).map(|it| it.number);
            earlier.chain(later.lands_after).map(|earlier| (earlier, later.number))
        });
        let landed = self.foundations().into_iter();
        let landed = landed.flat_map(|(later, below)| below.into_iter().map(move |it| (it, later)));
        for (earlier, later) in after.chain(landed) {
            dependents.entry(earlier).or_default().push(later);
        }
        let (mut found, mut pending) = (BTreeSet::new(), vec![packet]);
        while let Some(next) = pending.pop() {
            if (next == packet || !self.worklist[next].is_merged()) && found.insert(next) {
                pending.extend(dependents.remove(&next).unwrap_or_default());
                pending.extend(&self.worklist[next].replacements);
            }
        }
        found
    }
}
