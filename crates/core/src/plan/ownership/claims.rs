//! Which packets claim which globs, in a given order of the packets.
//!
//! Ten thousand packets can share files in fifty million pairs, so no pairs are stored. Every
//! lookup asks for the highest score among the overlapping globs, and tries the best candidate
//! first.

use std::collections::{BTreeMap, BinaryHeap};

use super::index::Index;
use crate::base::scope::{Glob, Scope};

#[derive(Clone, Debug, Default)]
pub(super) struct Claims {
    /// Each distinct glob once.
    globs: Vec<Glob>,
    index: Index,
    /// For each packet, its globs.
    claimed: Vec<Vec<usize>>,
    /// For each glob, the ranks of its packets, ascending.
    claimants: Vec<Vec<usize>>,
    /// For each rank, its packet.
    order: Vec<usize>,
    /// For each packet, its rank.
    ranks: Vec<usize>,
}

impl Claims {
    pub fn new(scopes: &[Scope], order: Vec<usize>) -> Self {
        let mut globs = Vec::new();
        let mut numbers = BTreeMap::new();
        let mut number = |glob: &Glob| {
            *numbers.entry(glob.clone()).or_insert_with(|| {
                globs.push(glob.clone());
                globs.len() - 1
            })
        };
        let claimed = scopes.iter().map(|it| it.globs().map(&mut number).collect()).collect();
        Self { index: Index::new(&globs), globs, claimed, ..Self::default() }.in_order(order)
    }

    pub fn in_order(self, order: Vec<usize>) -> Self {
        let mut claimants = vec![Vec::new(); self.globs.len()];
        let mut ranks = vec![0; order.len()];
        for (rank, &packet) in order.iter().enumerate() {
            ranks[packet] = rank;
            for &glob in &self.claimed[packet] {
                claimants[glob].push(rank);
            }
        }
        Self { claimants, order, ranks, ..self }
    }

    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn rank(&self, packet: usize) -> usize {
        self.ranks[packet]
    }

    /// The packets, with repeats, that have a glob that intersects this one.
    pub fn intersecting(&self, other: &Glob) -> impl Iterator<Item = usize> {
        let matching =
            self.globs.iter().zip(&self.claimants).filter(|(glob, _)| glob.intersects(other));
        matching.flat_map(|(_, ranks)| ranks).map(|&rank| self.order[rank])
    }

    /// For each glob of the packet, the nearest earlier packet that overlaps it and is `wanted`.
    pub fn nearest_earlier(
        &self,
        packet: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = usize> {
        let own_rank = self.ranks[packet];
        let latest = move |glob: usize| {
            let ranks = &self.claimants[glob];
            let earlier = &ranks[..ranks.partition_point(|&rank| rank < own_rank)];
            earlier.iter().copied().rfind(|&rank| wanted(self.order[rank]))
        };
        let claimed = self.claimed[packet].iter();
        claimed.filter_map(move |&glob| self.highest(glob, &latest)).map(|rank| self.order[rank])
    }

    /// Gives each packet in turn a level above that of every earlier packet that it overlaps. The
    /// level is no lower than `floor`, which is called with the packet and the levels so far.
    pub fn levels(
        &self,
        packets: impl Iterator<Item = usize>,
        floor: impl Fn(usize, &[usize]) -> usize,
    ) -> Vec<usize> {
        let mut levels = vec![0; self.order.len()];
        let mut tops: Vec<Option<usize>> = vec![None; self.globs.len()];
        for packet in packets {
            let mut level = floor(packet, &levels);
            for &glob in &self.claimed[packet] {
                let top = self.highest(glob, |other| tops[other].filter(|&top| top >= level));
                level = top.map_or(level, |top| top + 1);
            }
            levels[packet] = level;
            for &glob in &self.claimed[packet] {
                tops[glob] = Some(level);
            }
        }
        levels
    }

    /// The highest score among the globs that intersect this one.
    fn highest(&self, glob: usize, score: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        let scored =
            || self.index.candidates(glob).filter_map(|other| Some((score(other)?, other)));
        let intersects =
            |(_, other): &(usize, usize)| self.globs[glob].intersects(&self.globs[*other]);
        let best = Some(scored().max()?).filter(intersects).or_else(|| {
            let is_candidate = |other: usize| self.globs[glob].may_intersect(&self.globs[other]);
            let mut rest: BinaryHeap<_> =
                scored().filter(|&(_, other)| is_candidate(other)).collect();
            std::iter::from_fn(|| rest.pop()).find(intersects)
        });
        best.map(|(score, _)| score)
    }
}
