//! The supervisor's own changes to the user's files: ticks in the task list, and lessons.

use std::collections::BTreeSet;

use super::{PacketProgress, State};
use crate::base::id::PacketNumber;
use crate::run::event::{Bookkeeping, BookkeepingKind, Merge};

#[derive(Clone, Debug, Default)]
pub struct Amendments {
    /// Those that changed a file, oldest first.
    pub made: Vec<Bookkeeping>,
    /// The user's checkout may be half-way through this.
    pub merging: Option<(Bookkeeping, Merge)>,
    /// Something is in their way, so they are left to a later session.
    pub(super) put_off: BTreeSet<BookkeepingKind>,
    pub(super) lessons_are_due: bool,
    ticked: BTreeSet<PacketNumber>,
}

impl Amendments {
    pub(super) fn forget_tick(&mut self, packet: PacketNumber) {
        self.ticked.remove(&packet);
    }

    pub(super) fn settle(&mut self, bookkeeping: &Bookkeeping) {
        self.merging = None;
        let changed_a_file = match bookkeeping {
            Bookkeeping::Tick(tick) => {
                self.ticked.extend(&tick.packets);
                !tick.items.is_empty()
            }
            Bookkeeping::Lessons(update) => {
                self.lessons_are_due = false;
                update.commit.is_some()
            }
        };
        self.made.extend(changed_a_file.then(|| bookkeeping.clone()));
    }
}

impl State {
    /// The merged packets whose items this run has not yet seen to.
    pub fn unticked(&self) -> impl Iterator<Item = &PacketProgress> {
        let merged = self.plan.list.iter().flat_map(|_| self.worklist.merged());
        merged.filter(|progress| !self.amendments.ticked.contains(&progress.number))
    }

    pub(crate) fn next_chore(&self) -> Option<BookkeepingKind> {
        let is_due = |kind: &BookkeepingKind| match kind {
            BookkeepingKind::Tick => self.unticked().next().is_some(),
            BookkeepingKind::Lessons => {
                self.amendments.lessons_are_due && self.session.policy.merge
            }
        };
        let chores = [BookkeepingKind::Tick, BookkeepingKind::Lessons].into_iter();
        chores.filter(|kind| !self.amendments.put_off.contains(kind)).find(is_due)
    }

    /// A tick that was put off keeps no run open, and nor do lessons: a later run sees to them.
    pub fn owes_amendments(&self) -> bool {
        self.amendments.merging.is_some() || self.next_chore() == Some(BookkeepingKind::Tick)
    }
}
