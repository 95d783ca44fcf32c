//! The candidates for the user's branch, and how events move them from state to state.
//!
//! ```text
//! Stale ─▶ Rebuilt ─┐
//!                   ├─▶ Verified ─▶ Merging ─▶ (merged)
//!         Checking ─┘       └──────────┴─────▶ Refused
//! ```

use super::{Phase, State};
use crate::base::check::Verified;
use crate::base::id::{ObjectId, PacketNumber};
use crate::run::event::{Bookkeeping, Contents, Landing, Merge};

/// An entry of the merge queue that is to be merged into the user's branch.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub contents: Contents,
    pub state: CandidateState,
    /// What a tick or a lesson changes, once its commit is made.
    pub update: Option<Bookkeeping>,
}

#[derive(Clone, Debug)]
pub enum CandidateState {
    /// The branch's commits must be recreated on `onto`.
    Stale {
        onto: ObjectId,
        /// The position and number of a rejected packet whose dependents are still on the branch.
        gap: Option<(usize, PacketNumber)>,
    },
    /// The branch's commits were recreated. They are checked before anything lands on them.
    Rebuilt,
    /// Its commit is to be made, if it has none, and checked.
    Checking,
    /// It may be merged.
    Verified(Verified),
    /// The user's checkout may be half-way through this merge.
    Merging {
        merge: Merge,
        /// Whether the branch must be rebuilt if the merge does not happen.
        is_stale: bool,
    },
    /// It cannot be merged in this session, for this reason.
    Refused(String),
}

/// What has become of the user's request for a merge.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeRequest {
    /// These packets are still to be merged. With the user's own commits, the whole branch is.
    Pending(Vec<PacketNumber>),
    /// Those of its packets that stayed on the branch are merged.
    Ended,
    /// Its packets do not pass without the others.
    Failed(String),
    /// The user has to do something first.
    Refused(String),
}

/// The candidates, oldest first. No two have the same contents.
#[derive(Clone, Debug, Default)]
pub struct Queue(Vec<Candidate>);

impl Queue {
    pub fn iter(&self) -> impl Iterator<Item = &Candidate> {
        self.0.iter()
    }

    pub fn state_of(&self, contents: &Contents) -> Option<&CandidateState> {
        self.iter().find(|it| it.contents == *contents).map(|it| &it.state)
    }

    /// The state of the run's branch. `None` while it only collects packets.
    pub fn branch(&self) -> Option<&CandidateState> {
        self.state_of(&Contents::Branch)
    }

    /// The candidate whose merge is in the journal, and not yet finished.
    pub fn merging(&self) -> Option<(&Candidate, &Merge)> {
        self.iter().find_map(|candidate| match &candidate.state {
            CandidateState::Merging { merge, .. } => Some((candidate, merge)),
            _ => None,
        })
    }

    /// Whether the branch was verified with a tick on top of it.
    fn carries_tick(&self) -> bool {
        self.iter().any(|it| it.contents == Contents::Branch && it.update.is_some())
    }

    /// Whether the run's branch, or a part of it, is being merged.
    pub fn is_merging_branch(&self) -> bool {
        self.merging().is_some_and(|(candidate, _)| !candidate.contents.is_bookkeeping())
    }

    /// Forgets any part of the branch that is a candidate, unless its merge has begun.
    fn forget_parts(&mut self) {
        self.0.retain(|it| {
            !matches!(it.contents, Contents::Part(_))
                || matches!(it.state, CandidateState::Merging { .. })
        });
    }

    /// Why the run's branch cannot be merged, if it cannot.
    pub fn refusal(&self) -> Option<&String> {
        if let CandidateState::Refused(reason) = self.branch()? { Some(reason) } else { None }
    }

    pub(super) fn set(
        &mut self,
        contents: &Contents,
        state: CandidateState,
        update: Option<Bookkeeping>,
    ) {
        let candidate = Candidate { contents: contents.clone(), state, update };
        match self.0.iter_mut().find(|it| it.contents == *contents) {
            Some(old) => *old = candidate,
            None => self.0.push(candidate),
        }
    }

    pub(super) fn remove(&mut self, contents: &Contents) {
        self.0.retain(|candidate| candidate.contents != *contents);
    }

    pub(super) fn branch_mut(&mut self) -> Option<&mut CandidateState> {
        self.0.iter_mut().find(|it| it.contents == Contents::Branch).map(|it| &mut it.state)
    }

    /// Forgets verdicts and refusals, since the settings and the user's checkout may have changed.
    pub(super) fn open_session(&mut self) {
        self.0.retain(|candidate| match candidate.state {
            CandidateState::Stale { .. }
            | CandidateState::Rebuilt
            | CandidateState::Merging { .. } => true,
            CandidateState::Checking | CandidateState::Verified(_) | CandidateState::Refused(_) => {
                false
            }
        });
    }
}

impl State {
    /// The branch's base, once a pending rebuild is done.
    pub fn next_base(&self) -> &ObjectId {
        match self.queue.branch() {
            Some(CandidateState::Stale { onto, .. }) => onto,
            _ => &self.branch.base,
        }
    }

    /// Whether the branch holds work whose checks have not all passed together at its tip.
    pub fn needs_recheck(&self) -> bool {
        self.branch.has_work()
            && match self.queue.branch() {
                Some(CandidateState::Verified(verified)) => {
                    verified.commit() != self.branch.tip() && !self.queue.carries_tick()
                }
                Some(CandidateState::Merging { .. } | CandidateState::Refused(_)) => false,
                Some(
                    CandidateState::Stale { .. }
                    | CandidateState::Rebuilt
                    | CandidateState::Checking,
                )
                | None => true,
            }
    }

    /// Makes the branch due for a rebuild, on its own base unless one is due already.
    pub(super) fn mark_branch_stale(&mut self) {
        self.queue.forget_parts();
        match self.queue.branch_mut() {
            Some(CandidateState::Stale { .. }) => {}
            Some(CandidateState::Merging { is_stale, .. }) => *is_stale = true,
            _ => {
                let stale = CandidateState::Stale { onto: self.branch.base.clone(), gap: None };
                self.queue.set(&Contents::Branch, stale, None);
            }
        }
    }

    /// Removes a packet from the branch, marks the branch stale, and returns the packet's position.
    pub(super) fn take_off_branch(&mut self, packet: PacketNumber) -> Option<usize> {
        let position = self.branch.remove(packet)?;
        self.mark_branch_stale();
        Some(position)
    }

    pub(super) fn set_gap(&mut self, new: Option<(usize, PacketNumber)>) {
        if let Some(CandidateState::Stale { gap, .. }) = self.queue.branch_mut() {
            *gap = new;
        }
    }

    pub(super) fn follow(&mut self, head: &ObjectId) {
        self.mark_branch_stale();
        if let Some(CandidateState::Stale { onto, .. }) = self.queue.branch_mut() {
            onto.clone_from(head);
        }
    }

    /// Forgets that the branch was verified or refused, since a packet has landed on it.
    pub(super) fn forget_branch_verdict(&mut self) {
        if let Some(CandidateState::Verified(_) | CandidateState::Refused(_)) = self.queue.branch()
        {
            self.queue.remove(&Contents::Branch);
        }
    }

    /// Records that the branch was rebuilt on `base`. It stays stale if the target has moved again
    /// meanwhile.
    pub(super) fn finish_rebuild(&mut self, base: &ObjectId) {
        match (self.next_base() == base, self.branch.has_work()) {
            (true, true) => self.queue.set(&Contents::Branch, CandidateState::Rebuilt, None),
            (true, false) => self.queue.remove(&Contents::Branch),
            (false, _) => {}
        }
    }

    /// Gives the candidate the state that a step has reached, unless it went stale during the step.
    pub(super) fn advance(
        &mut self,
        contents: &Contents,
        state: CandidateState,
        update: Option<Bookkeeping>,
    ) {
        let is_forgotten =
            matches!(contents, Contents::Part(_)) && self.queue.state_of(contents).is_none();
        if !self.is_stale(contents) && !is_forgotten {
            self.queue.set(contents, state, update);
        }
    }

    pub(super) fn begin_merge(
        &mut self,
        contents: &Contents,
        merge: &Merge,
        update: &Option<Bookkeeping>,
    ) {
        let merging =
            CandidateState::Merging { merge: merge.clone(), is_stale: self.is_stale(contents) };
        self.queue.set(contents, merging, update.clone());
    }

    /// Records that the merge did not happen. Bookkeeping is made again from the start.
    pub(super) fn abandon_merge(&mut self, contents: &Contents) {
        let is_stale = match self.queue.state_of(contents) {
            Some(CandidateState::Merging { is_stale, .. }) => *is_stale,
            _ if *contents != Contents::Branch => false,
            _ => return,
        };
        self.queue.remove(contents);
        if is_stale {
            self.mark_branch_stale();
        }
    }

    pub(super) fn merge_requested(&mut self, packets: &[PacketNumber]) {
        let earlier = self.pending_merge().unwrap_or_default();
        self.session.merge_request = Some(MergeRequest::Pending([earlier, packets].concat()));
        if self.queue.refusal().is_some() {
            self.forget_branch_verdict();
        }
    }

    /// The packets that the user is waiting to see merged.
    pub fn pending_merge(&self) -> Option<&[PacketNumber]> {
        match &self.session.merge_request {
            Some(MergeRequest::Pending(packets)) => Some(packets),
            _ => None,
        }
    }

    /// Ends the user's request for a merge, if one is pending.
    pub(super) fn end_merge_request(&mut self, end: MergeRequest) {
        self.queue.forget_parts();
        if self.pending_merge().is_some() {
            self.session.merge_request = Some(end);
        }
    }

    /// Ends the request once none of its packets is on the branch any more.
    pub(super) fn prune_merge_request(&mut self) {
        if let Some(MergeRequest::Pending(packets)) = &mut self.session.merge_request {
            packets.retain(|&it| {
                matches!(self.worklist[it].phase, Phase::Landed { merged: false, .. })
            });
            if packets.is_empty() && self.branch.edit.is_none() {
                self.end_merge_request(MergeRequest::Ended);
            }
        }
    }

    pub(super) fn part_merged(&mut self, commits: &[Landing]) {
        self.queue.0.retain(|it| !matches!(it.contents, Contents::Part(_)));
        for Landing { packet, commit } in commits {
            self.worklist.edit(*packet).own_commit = Some(commit.clone());
        }
        self.found_merged(commits);
        commits.last().into_iter().for_each(|last| self.follow(&last.commit));
        self.session.checkout.may_predate_merge = true;
    }

    fn is_stale(&self, contents: &Contents) -> bool {
        matches!(self.queue.state_of(contents), Some(CandidateState::Stale { .. }))
    }
}
