//! The supervisor's own changes to the user's files: ticks in the task list, and lessons.

use std::collections::BTreeSet;

use super::{Progress, State};
use crate::base::id::PacketNumber;
use crate::run::event::{Amendment, Chore, Merge};

#[derive(Clone, Debug, Default)]
pub struct Amendments {
    /// Those that changed a file, oldest first.
    pub made: Vec<Amendment>,
    /// The user's checkout may be half-way through this.
    pub merging: Option<(Amendment, Merge)>,
    /// Something is in their way, so they are left to a later session.
    pub(super) put_off: BTreeSet<Chore>,
    pub(super) lessons_are_due: bool,
    ticked: BTreeSet<PacketNumber>,
}

impl Amendments {
    pub(super) fn forget_tick(&mut self, packet: PacketNumber) {
        self.ticked.remove(&packet);
    }

    pub(super) fn settle(&mut self, amendment: &Amendment) {
        self.merging = None;
        let changed_a_file = match amendment {
            Amendment::Tick(tick) => {
                self.ticked.extend(&tick.packets);
                !tick.items.is_empty()
            }
            Amendment::Lessons(teaching) => {
                self.lessons_are_due = false;
                teaching.commit.is_some()
            }
        };
        self.made.extend(changed_a_file.then(|| amendment.clone()));
    }
}

impl State {
    /// The merged packets whose items this run has not yet seen to.
    pub fn unticked(&self) -> impl Iterator<Item = &Progress> {
        let merged = self.plan.list.iter().flat_map(|_| self.worklist.merged());
        merged.filter(|progress| !self.amendments.ticked.contains(&progress.number))
    }

    pub(crate) fn next_chore(&self) -> Option<Chore> {
        let is_due = |chore: &Chore| match chore {
            Chore::Tick => self.unticked().next().is_some(),
            Chore::Lessons => self.amendments.lessons_are_due && self.session.policy.merge,
        };
        let chores = [Chore::Tick, Chore::Lessons].into_iter();
        chores.filter(|chore| !self.amendments.put_off.contains(chore)).find(is_due)
    }

    /// A tick that was put off keeps no run open, and nor do lessons: a later run sees to them.
    pub fn owes_amendments(&self) -> bool {
        self.amendments.merging.is_some() || self.next_chore() == Some(Chore::Tick)
    }
}
