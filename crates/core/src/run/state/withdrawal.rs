//! Applies what the user has done with git: work merged by hand, removed, or added to.

use super::{Phase, State};
use crate::base::id::{ObjectId, PacketNumber};
use crate::run::event::{BranchEdit, Landing, Withdrawal};

impl State {
    pub(super) fn found_merged(&mut self, commits: &[Landing]) {
        for landing in commits {
            self.take_off_branch(landing.packet);
            self.worklist.edit(landing.packet).dropped = None;
        }
        self.worklist.requeue_skipped();
        self.mark_landed(commits, true);
        self.update_outcome();
    }

    pub(super) fn withdrawn(&mut self, packets: &[PacketNumber], cause: Withdrawal) {
        let mut phases = Vec::new();
        for &packet in packets {
            if cause == Withdrawal::OutOfPlan {
                self.remove_from_branch(packet);
            } else {
                self.take_off_branch(packet);
            }
            self.bookkeeping.ticked.remove(&self.worklist[packet].root);
            let reason = self.why_withdrawn(packet, cause);
            let progress = self.worklist.edit(packet);
            // Work that only left the plan is kept in case the packet returns. Any other is
            // discarded.
            if cause != Withdrawal::OutOfPlan {
                progress.discard_work();
            }
            let phase =
                if progress.retired { Phase::Skipped { reason } } else { Phase::Failed { reason } };
            phases.push((packet, phase));
        }
        self.worklist.set_phases(phases);
        self.update_outcome();
    }

    fn why_withdrawn(&self, packet: PacketNumber, cause: Withdrawal) -> String {
        let progress = &self.worklist[packet];
        let commit = progress.phase.commit().map(|commit| format!(" {}", commit.short()));
        let commit = commit.unwrap_or_default();
        let what = match cause {
            Withdrawal::OutOfPlan => "is not merged, since the plan no longer has it".to_owned(),
            Withdrawal::OffBranch => format!("is no longer on {}", self.branch.name),
            Withdrawal::OffTarget => format!("was reverted or is no longer on {}", self.target),
        };
        let remedy = " Take the packet out of the plan, or `retry` it to have it done afresh.";
        format!("Its commit{commit} {what}.{}", if progress.retired { "" } else { remedy })
    }

    pub(super) fn branch_edited(&mut self, seen: &Option<ObjectId>, edit: &Option<BranchEdit>) {
        (self.branch.seen, self.branch.edit) = (seen.clone(), edit.clone());
        self.session.recheck = None;
        self.mark_branch_stale();
        if let Some(edit) = edit {
            self.branch.landed.clone_from(&edit.packets);
            self.mark_landed(&edit.packets, false);
        }
    }

    /// Recomputes the outcome of a closed session, since `status` applies these events to a run
    /// that has ended.
    pub(super) fn update_outcome(&mut self) {
        self.session.outcome = self.session.outcome.map(|_| self.outcome());
    }
}
