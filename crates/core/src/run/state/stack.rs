//! Finished work on its way onto the run's branch.
//!
//! Each candidate is committed on top of those ahead of it, and all are checked at once. Only the
//! first may land. If it fails, the others are dropped, and are stacked again without it.
//!
//! None of this is journalled. A new session stacks the waiting work afresh.

use std::collections::BTreeSet;

use super::{PacketProgress, Phase, State};
use crate::base::id::{ObjectId, PacketNumber};
use crate::run::event::{Halt, Landing, Stacked};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CandidateId(u64);

/// One packet or a batch, committed on `parent`.
#[derive(Clone, Debug)]
pub struct StackedCandidate {
    pub id: CandidateId,
    pub parent: ObjectId,
    pub commits: Vec<Landing>,
    /// Whether nothing is to be stacked on it.
    is_closed: bool,
}

impl StackedCandidate {
    pub fn top(&self) -> &ObjectId {
        self.commits.last().map_or(&self.parent, |landing| &landing.commit)
    }

    pub fn packets(&self) -> impl Iterator<Item = PacketNumber> {
        self.commits.iter().map(|landing| landing.packet)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// The first is on the branch's tip.
    pub candidates: Vec<StackedCandidate>,
    /// Packets that failed, and are being examined while the others go on.
    pub set_aside: Vec<StackedCandidate>,
    /// What has not landed of the latest failed candidate. One of these is at fault.
    pub(crate) suspects: Vec<PacketNumber>,
    /// Packets that passed when they were examined. Their next failure is examined in place.
    pub(crate) cleared: BTreeSet<PacketNumber>,
    /// The latest [`Stacked::width`].
    pub(crate) width: Option<usize>,
    last_id: CandidateId,
}

impl Stack {
    pub fn all(&self) -> impl Iterator<Item = &StackedCandidate> {
        self.candidates.iter().chain(&self.set_aside)
    }

    pub fn find(&self, id: CandidateId) -> Option<&StackedCandidate> {
        self.all().find(|candidate| candidate.id == id)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.candidates.last().is_some_and(|candidate| candidate.is_closed)
    }

    pub(super) fn failed(&mut self, packets: &[PacketNumber]) {
        self.candidates.clear();
        self.suspects = packets.into();
    }

    pub(super) fn clear(&mut self, packet: PacketNumber) {
        self.set_aside.retain(|candidate| candidate.packets().all(|other| other != packet));
        self.cleared.insert(packet);
    }
}

impl State {
    /// The commit on which the next candidate is stacked.
    pub fn stack_top(&self) -> &ObjectId {
        self.stack.candidates.last().map_or(self.branch.tip(), StackedCandidate::top)
    }

    /// Whether the packet is to be checked for landing. Past the time limit, work whose checks have
    /// not run yet is left for the next session.
    pub(crate) fn is_to_land(&self, progress: &PacketProgress) -> bool {
        progress.phase == Phase::Integrating
            && !(self.session.halt == Some(Halt::MaxTime) && progress.is_unchecked())
    }

    /// Adds the candidate, unless what it was made from has changed meanwhile.
    pub(super) fn stacked(
        &mut self,
        Stacked { parent, commits, works, is_quick, width }: &Stacked,
    ) {
        let is_current = |(landing, work): (&Landing, &ObjectId)| {
            self.worklist[landing.packet].work().is_some_and(|it| it.commit == *work)
        };
        if parent != self.stack_top() || !commits.iter().zip(works).all(is_current) {
            return;
        }
        let stack = &mut self.stack;
        stack.last_id.0 += 1;
        stack.width = Some(*width);
        let (id, parent) = (stack.last_id, parent.clone());
        let new = StackedCandidate { id, parent, commits: commits.clone(), is_closed: *is_quick };
        if commits.is_empty() {
            // It conflicts with a candidate that may yet fail.
            stack.candidates.last_mut().into_iter().for_each(|it| it.is_closed = true);
        } else if new.packets().eq(stack.suspects.iter().copied()) {
            stack.suspects.clear();
            stack.set_aside.push(new);
        } else {
            stack.candidates.push(new);
        }
    }

    /// Drops the candidates that have landed, and those that no longer can.
    pub(super) fn prune_stack(&mut self) {
        let mut stack = std::mem::take(&mut self.stack);
        let is_to_land = |packet: PacketNumber| self.is_to_land(&self.worklist[packet]);
        let mut top = self.branch.tip().clone();
        stack.candidates.retain(|candidate| {
            let stays = candidate.parent == top && candidate.packets().all(is_to_land);
            if stays {
                top.clone_from(candidate.top());
            }
            stays
        });
        stack.set_aside.retain(|candidate| candidate.packets().all(is_to_land));
        stack.cleared.retain(|&packet| is_to_land(packet));
        stack.suspects.retain(|&packet| !self.worklist[packet].phase.is_landed());
        // One that has left may have been the cause.
        if !stack.suspects.iter().copied().all(is_to_land) {
            stack.suspects.clear();
        }
        self.stack = stack;
    }
}
