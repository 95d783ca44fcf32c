//! The supervisor's own changes to the user's files: ticks in the task list, and lessons.

use std::collections::BTreeSet;

use super::{CandidateState, MergeRequest, PacketProgress, State};
use crate::base::id::PacketNumber;
use crate::run::event::{Bookkeeping, Contents};

/// The bookkeeping that has been done, and that is due.
#[derive(Clone, Debug, Default)]
pub struct BookkeepingLog {
    /// The updates that changed a file, oldest first.
    pub made: Vec<Bookkeeping>,
    pub(super) lessons_are_due: bool,
    pub(super) ticked: BTreeSet<PacketNumber>,
    has_seen_list: bool,
}

impl BookkeepingLog {
    pub(crate) fn is_ticked(&self, packet: PacketNumber) -> bool {
        self.ticked.contains(&packet)
    }

    pub(super) fn record(&mut self, update: &Bookkeeping) {
        let changed_a_file = match update {
            Bookkeeping::Tick(tick) => {
                self.ticked.extend(&tick.packets);
                self.has_seen_list = true;
                !tick.items.is_empty()
            }
            Bookkeeping::Lessons(lessons) => {
                self.lessons_are_due = false;
                lessons.commit.is_some()
            }
        };
        self.made.extend(changed_a_file.then(|| update.clone()));
    }
}

impl State {
    /// The merged packets whose items this run has not yet ticked.
    pub fn unticked(&self) -> impl Iterator<Item = &PacketProgress> {
        let merged = self.plan.list.iter().flat_map(|_| self.worklist.merged());
        merged.filter(|progress| !self.bookkeeping.is_ticked(progress.number))
    }

    /// Returns the bookkeeping that is due. What was refused in this session is left to a later
    /// one.
    pub(crate) fn next_bookkeeping(&self) -> Option<Contents> {
        let is_refused = |contents: &Contents| {
            matches!(self.queue.state_of(contents), Some(CandidateState::Refused(_)))
        };
        // A list that gives no packet may have checkpoints to tick.
        let has_no_packets = self.plan.list.is_some() && self.plan.packets.is_empty();
        let is_due = has_no_packets && !self.bookkeeping.has_seen_list && self.session.policy.merge;
        let tick = (is_due || self.unticked().next().is_some()).then_some(Contents::Tick);
        let merges =
            self.session.policy.merge || self.session.merge_request == Some(MergeRequest::Ended);
        let lessons = (self.bookkeeping.lessons_are_due && merges).then_some(Contents::Lessons);
        tick.into_iter().chain(lessons).find(|it| !is_refused(it) && !self.is_discarded)
    }

    /// Whether bookkeeping keeps the run open. Lessons and a refused tick are left to a later run.
    pub fn owes_bookkeeping(&self) -> bool {
        self.queue.merging().is_some_and(|(candidate, _)| candidate.contents.is_bookkeeping())
            || self.next_bookkeeping() == Some(Contents::Tick)
    }
}
