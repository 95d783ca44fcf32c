//! What a run knows of its pull requests.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use crate::base::id::{ObjectId, PacketNumber};
use crate::run::event::{Feedback, FeedbackSource, Pull, PullState};

#[derive(Clone, Debug, Default)]
pub struct Pulls {
    by_number: BTreeMap<u64, Pull>,
    /// For each pull request, its rounds of feedback.
    rounds: BTreeMap<u64, Vec<Vec<Feedback>>>,
    /// The commit with which each packet's pull request was merged.
    merges: BTreeMap<PacketNumber, ObjectId>,
    /// The remote's target branch, as it was when a merge was last seen.
    pub(crate) upstream: Option<ObjectId>,
}

impl Pulls {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Pull> {
        self.by_number.values()
    }

    pub fn open(&self) -> impl Iterator<Item = &Pull> {
        self.all().filter(|pull| pull.state == PullState::Open)
    }

    /// The latest pull request that holds the packet.
    pub fn of(&self, packet: PacketNumber) -> Option<&Pull> {
        self.all().rfind(|pull| pull.packets.contains(&packet))
    }

    pub fn merge_of(&self, packet: PacketNumber) -> Option<&ObjectId> {
        self.merges.get(&packet)
    }

    pub fn rounds(&self, pull: u64) -> &[Vec<Feedback>] {
        self.rounds.get(&pull).map_or(&[], Vec::as_slice)
    }

    pub fn has_handled(&self, pull: u64, source: FeedbackSource) -> bool {
        self.rounds(pull).iter().flatten().any(|feedback| feedback.source == source)
    }
}

impl State {
    /// Whether a packet of the pull request has left the branch, and is to return. Pushing now
    /// would take its work out.
    pub fn is_under_revision(&self, pull: &Pull) -> bool {
        let mut packets = pull.packets.iter().map(|&it| self.worklist.final_replacement(it));
        packets.any(|progress| progress.is_wanted() && !progress.phase.is_landed())
    }

    pub(super) fn pull_seen(&mut self, pull: &Pull) {
        self.pulls.by_number.insert(pull.number, pull.clone());
        for &packet in &pull.packets {
            match &pull.state {
                PullState::Closed if self.is_removable(packet) => {
                    let reason = format!("Its pull request was closed: {}", pull.url);
                    self.drop_with_dependents(packet, &reason);
                }
                PullState::Merged { commit, upstream } => {
                    // A revision has come too late.
                    if !self.worklist[packet].phase.is_landed() {
                        self.drop_with_dependents(packet, "Its pull request was merged as it was.");
                    }
                    self.pulls.merges.insert(packet, commit.clone());
                    self.pulls.upstream = Some(upstream.clone());
                }
                PullState::Open | PullState::Closed => {}
            }
        }
    }

    pub(super) fn feedback_received(&mut self, pull: u64, feedback: &[Feedback]) {
        self.pulls.rounds.entry(pull).or_default().push(feedback.into());
        for packet in BTreeSet::from_iter(feedback.iter().map(|it| it.packet)) {
            let own = feedback.iter().filter(|it| it.packet == packet).map(|it| &*it.text);
            self.revise(packet, &Vec::from_iter(own).join("\n\n"));
        }
    }
}
