//! Decides which pull request is stacked on which. Each can have only one base.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::id::PacketNumber;
use crate::run::state::Foundations;

/// Returns each packet's stack: the packets beneath it, oldest first, and then itself. A stack holds
/// all that its packets build on, and the beginning of a stack is another packet's.
pub fn stacks(foundations: &Foundations) -> BTreeMap<PacketNumber, Vec<PacketNumber>> {
    let mut below: Vec<_> = foundations.iter().map(|(_, below)| below.clone()).collect();
    let position: BTreeMap<_, _> = foundations.iter().map(|(packet, _)| *packet).zip(0..).collect();
    let mut parents = BTreeMap::new();
    // A packet goes on the newest that it builds on, which then has to go on the others.
    for (at, (packet, _)) in foundations.iter().enumerate().rev() {
        let mut others: BTreeSet<_> = std::mem::take(&mut below[at]);
        if let Some(&parent) = others.iter().max_by_key(|other| position[other]) {
            others.remove(&parent);
            below[position[&parent]].extend(others);
            parents.insert(*packet, parent);
        }
    }
    let mut stacks = BTreeMap::<_, Vec<_>>::new();
    for (packet, _) in foundations {
        let beneath = parents.get(packet).map_or(&[][..], |parent| &stacks[parent]);
        stacks.insert(*packet, [beneath, &[*packet]].concat());
    }
    stacks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packets_that_one_builds_on_together_are_stacked_on_each_other() {
        let below: [&[usize]; 6] = [&[], &[0], &[0], &[], &[], &[3, 4]];
        let number = |index: &usize| PacketNumber::from_index(*index);
        let foundations = below.iter().zip(0..);
        let foundations =
            foundations.map(|(it, at)| (number(&at), it.iter().map(number).collect()));
        let stacks = stacks(&foundations.collect()).into_values();
        let stacks: Vec<Vec<_>> =
            stacks.map(|it| it.iter().map(|it| it.index()).collect()).collect();
        assert_eq!(stacks, [&[0][..], &[0, 1], &[0, 2], &[3], &[3, 4], &[3, 4, 5]]);
    }
}
