//! Which packets own which files, and the order that follows from that.
//!
//! All packets are in one total order. A packet waits only for packets before it in that order, so
//! waiting can never form a cycle.

mod claims;
mod index;
mod order;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::claims::Claims;
use super::Packet;
use crate::base::path::RepoPath;
use crate::base::scope::{Glob, Scope};

/// The ownership map of some packets, each known by its position in the slice given to `new`.
#[derive(Clone, Debug, Default)]
pub struct Ownership {
    scopes: Vec<Scope>,
    sweeps: Vec<bool>,
    after: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
    claims: Claims,
    chains: Vec<usize>,
}

impl Ownership {
    /// Builds the map. An `after` that names none of these packets is ignored, and a cycle is
    /// broken at an arbitrary point. Nobody owns the `shared` files.
    pub fn new(packets: &[&Packet], shared: &Scope) -> Self {
        let positions: BTreeMap<_, usize> = packets.iter().map(|p| &p.id).zip(0..).collect();
        let named = |packet: &&Packet| {
            packet.after.iter().filter_map(|id| positions.get(id).copied()).collect()
        };
        Self::with_after(packets, shared, packets.iter().map(named))
    }

    /// Like [`Self::new`], but takes the positions that each packet comes after.
    pub(crate) fn with_after(
        packets: &[&Packet],
        shared: &Scope,
        needs: impl Iterator<Item = BTreeSet<usize>>,
    ) -> Self {
        let mut after = Vec::new();
        let mut dependents = vec![Vec::new(); packets.len()];
        for (position, mut needs) in needs.enumerate() {
            needs.remove(&position);
            for &needed in &needs {
                dependents[needed].push(position);
            }
            after.push(Vec::from_iter(needs));
        }
        let mut plan_order: Vec<usize> = (0..packets.len()).collect();
        plan_order.sort_by_key(|&position| packets[position].sweep);

        let scopes: Vec<_> = packets.iter().map(|packet| packet.files.without(shared)).collect();
        let mut ownership = Self {
            claims: Claims::new(&scopes, plan_order),
            scopes,
            sweeps: packets.iter().map(|packet| packet.sweep).collect(),
            after,
            dependents,
            chains: Vec::new(),
        };
        let order = order::respecting_after(&ownership);
        ownership.claims = ownership.claims.in_order(order);
        ownership.chains = ownership.measure_chains();
        ownership
    }

    /// The packet's position in the total order. That order respects `after`, has sweeps last, and
    /// keeps conflicting packets in plan order unless `after` rules that out.
    pub fn rank(&self, packet: usize) -> usize {
        self.claims.rank(packet)
    }

    /// Whether the two must not run together.
    pub fn conflict(&self, a: usize, b: usize) -> bool {
        self.sweeps[a] || self.sweeps[b] || self.scopes[a].overlaps(&self.scopes[b])
    }

    pub fn after(&self, packet: usize) -> &[usize] {
        &self.after[packet]
    }

    /// The packets that name this one in their `after`.
    pub fn dependents(&self, packet: usize) -> &[usize] {
        &self.dependents[packet]
    }

    /// The nearest earlier packet that conflicts with this one and is open.
    pub fn blocker(&self, packet: usize, is_open: impl Fn(usize) -> bool) -> Option<usize> {
        if self.sweeps[packet] {
            self.claims.order()[..self.rank(packet)].iter().copied().rfind(|&other| is_open(other))
        } else {
            self.claims.nearest_earlier(packet, is_open).max_by_key(|&other| self.rank(other))
        }
    }

    /// How many packets are in the longest chain that waits behind this one, sweeps included.
    pub fn chain(&self, packet: usize) -> usize {
        self.chains[packet]
    }

    /// The packets whose scope contains the path, in plan order.
    pub fn owners(&self, path: &RepoPath) -> Vec<usize> {
        let matching: BTreeSet<usize> =
            self.claims.intersecting(&Glob::file(path.as_str())).collect();
        matching.into_iter().filter(|&packet| self.scopes[packet].contains(path)).collect()
    }

    /// For each of the packet's patterns, the nearest earlier packet that shares files with it.
    pub fn waits_for(&self, packet: usize) -> Vec<usize> {
        let nearest: BTreeSet<usize> = self.claims.nearest_earlier(packet, |_| true).collect();
        Vec::from_iter(nearest)
    }

    /// Groups that can run together, each packet in the earliest that it can join, in plan order.
    pub fn waves(&self) -> Vec<Vec<usize>> {
        let (ordinary, sweeps) = self.claims.order().split_at(self.first_sweep_rank());
        let levels = self.claims.levels(ordinary.iter().copied(), |packet, levels| {
            self.after(packet).iter().map(|&needed| levels[needed] + 1).max().unwrap_or(0)
        });
        let mut waves: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (packet, level) in levels.into_iter().enumerate().filter(|(p, _)| !self.sweeps[*p]) {
            waves.entry(level).or_default().push(packet);
        }
        waves.into_values().chain(sweeps.iter().map(|&sweep| vec![sweep])).collect()
    }

    fn measure_chains(&self) -> Vec<usize> {
        let (order, first_sweep) = (self.claims.order(), self.first_sweep_rank());
        self.claims.levels(order.iter().rev().copied(), |packet, chains| {
            let later_sweeps = order.len() - first_sweep.max(self.rank(packet) + 1);
            let dependents = self.dependents(packet).iter();
            dependents.map(|&dependent| chains[dependent] + 1).fold(later_sweeps, usize::max)
        })
    }

    fn first_sweep_rank(&self) -> usize {
        self.claims.order().partition_point(|&packet| !self.sweeps[packet])
    }
}
