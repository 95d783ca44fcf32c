//! Applies the requests that take work off the run's branch: `revise`, `drop` and `discard`.

use super::{Answer, PacketProgress, Phase, State};
use crate::base::id::PacketNumber;

impl State {
    /// Whether the gates have approved its work, and it is on the branch or on its way there.
    pub(super) fn has_passed(&self, progress: &PacketProgress) -> bool {
        let is_due = matches!(progress.phase, Phase::Shelved | Phase::Integrating);
        progress.is_wanted()
            && progress.latest().is_some()
            && (is_due || progress.phase.is_landed())
    }

    /// Whether it is not merged, and neither it nor one that builds on it is part of a commit that
    /// the user has made.
    pub fn is_removable(&self, packet: PacketNumber) -> bool {
        let is_users = |packet: PacketNumber| {
            let progress = &self.worklist[packet];
            self.branch.is_in_edit(packet)
                && progress.phase.commit() != progress.own_commit.as_ref()
        };
        let last = self.worklist.final_replacement(packet);
        !last.is_merged()
            && last.query.is_none()
            && self.pulls.merge_of(last.number).is_none()
            && (self.branch.edit.is_none()
                || !self.with_dependents(packet).into_iter().any(is_users))
    }

    /// Sends the packet back to its worker. Landed work that builds on it lands again after it.
    pub(super) fn revise(&mut self, packet: PacketNumber, text: &str) {
        let mut phases = Vec::new();
        if self.worklist[packet].phase.is_landed() {
            for other in self.with_dependents(packet) {
                if self.remove_from_branch(other) && other != packet {
                    self.worklist.edit(other).lands_after = Some(packet);
                    let is_wanted = self.worklist[other].is_wanted();
                    phases.push((other, if is_wanted { Phase::Shelved } else { Phase::Returned }));
                }
            }
        }
        let progress = self.worklist.edit(packet);
        let (question, text) = (String::new(), text.to_owned());
        let (files, allow) = Default::default();
        let answer = Answer { by_planner: false, is_revision: true, question, text, files, allow };
        progress.answers.push(answer);
        progress.lands_after = None;
        if let Some(attempt) = progress.attempts.last_mut() {
            attempt.is_revised |= !attempt.is_rejected();
            attempt.outdated = true;
        }
        phases.extend((progress.phase != Phase::Working).then_some((packet, Phase::Queued)));
        self.worklist.requeue_skipped();
        self.worklist.set_phases(phases);
    }

    /// Takes the packet out of the run, with those that build on it.
    pub(super) fn drop_with_dependents(&mut self, packet: PacketNumber, reason: &str) {
        let id = &self.worklist[packet].packet.id;
        let for_others = format!("It builds on `{id}`, which was dropped.");
        let reason = |other| (other, if other == packet { reason } else { &for_others });
        let all = self.with_dependents(packet).into_iter().map(reason).collect();
        self.drop_all(all);
    }

    pub(super) fn discard(&mut self) {
        let is_due = |it: &&PacketProgress| !it.is_merged() && it.phase != Phase::Concluded;
        let all = self.worklist.all().iter().filter(is_due);
        self.drop_all(all.map(|it| (it.number, "The run was discarded.")).collect());
        (self.branch.edit, self.queue) = Default::default();
        self.is_discarded = true;
    }

    pub(super) fn undone(&mut self, packet: PacketNumber) {
        self.worklist.edit(packet).discard_work();
        self.drop_all(vec![(packet, "You undid it.")]);
    }

    fn drop_all(&mut self, packets: Vec<(PacketNumber, &str)>) {
        let mut phases = Vec::new();
        for (packet, reason) in packets {
            self.remove_from_branch(packet);
            let progress = self.worklist.edit(packet);
            let reason = progress.dropped.get_or_insert_with(|| reason.into()).clone();
            // One that is in its slot is skipped when it has left that.
            if !matches!(progress.phase, Phase::Working | Phase::Verifying | Phase::Replaced) {
                phases.push((packet, Phase::Skipped { reason }));
            }
        }
        self.worklist.set_phases(phases);
        self.update_outcome();
    }

    /// Returns whether the packet was on the branch.
    pub(super) fn remove_from_branch(&mut self, packet: PacketNumber) -> bool {
        if let Some(edit) = &mut self.branch.edit {
            let own = edit.packets.iter().filter(|landing| landing.packet == packet);
            edit.dropped.extend(own.map(|landing| landing.commit.clone()));
        }
        let was_there = self.take_off_branch(packet).is_some();
        self.branch.removals += u64::from(was_there);
        was_there
    }
}
