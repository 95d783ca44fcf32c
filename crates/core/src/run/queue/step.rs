//! The merge queue's steps. Each carries the data that it needs, since the state goes on changing.

use std::sync::Arc;

use crate::base::check::Verified;
use crate::base::id::{ObjectId, PacketNumber};
use crate::commit::Description;
use crate::plan::Packet;
use crate::run::event::{Bookkeeping, BranchEdit, Contents, Landing, Merge, Work};
use crate::run::state::{Candidate, CandidateState, Phase, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Set up the clean checkout, and run the project's checks without the run's work.
    Baseline,
    /// Put the batch on the tip, and land it if the checks pass there.
    Integrate {
        batch: Vec<QueueEntry>,
        /// No other packet is open.
        is_last: bool,
    },
    /// Recreate the landed commits, on a new base or without a packet that has left.
    Rebuild { onto: ObjectId, landed: Vec<(QueueEntry, ObjectId)> },
    /// Run the checks of every landed and merged packet at the tip.
    Recheck { landed: Vec<(QueueEntry, ObjectId)>, merged: Vec<Arc<Packet>> },
    /// Make and check the commit that ticks these packets off in the list.
    Tick { list: String, packets: Vec<(PacketNumber, Arc<Packet>)>, merged: Vec<Arc<Packet>> },
    /// Make and check the commit that updates the lessons.
    UpdateLessons { merged: Vec<Arc<Packet>> },
    /// Check that merging the candidate would touch nothing of the user's.
    PrepareMerge { contents: Contents, verified: Verified, update: Option<Bookkeeping> },
    /// Fast-forward the target to the candidate. `landed` are the packets in it.
    Merge {
        contents: Contents,
        merge: Merge,
        update: Option<Bookkeeping>,
        landed: Vec<(QueueEntry, ObjectId)>,
    },
}

/// The run's branch, as it is when a step begins.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchPosition {
    pub name: String,
    pub base: ObjectId,
    pub tip: ObjectId,
    /// The user's version of the branch.
    pub edit: Option<BranchEdit>,
    /// The commit at which the user left the branch.
    pub seen: Option<ObjectId>,
}

/// A packet's work, which has passed the gates in its slot.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueEntry {
    pub number: PacketNumber,
    pub packet: Arc<Packet>,
    pub work: Work,
    pub attempt: u32,
    pub description: Description,
    /// The build on which it landed, if it has.
    pub verified: Option<Arc<Verified>>,
}

impl Step {
    /// Returns the step that moves the candidate to its next state.
    pub(super) fn of(
        Candidate { contents, state: stage, update }: &Candidate,
        state: &State,
    ) -> Option<Self> {
        let (contents, update) = (contents.clone(), update.clone());
        Some(match stage {
            CandidateState::Stale { onto, .. } => {
                Self::Rebuild { onto: onto.clone(), landed: landed(state)? }
            }
            CandidateState::Rebuilt | CandidateState::Checking => Self::checking(&contents, state)?,
            CandidateState::Verified(verified) => {
                Self::PrepareMerge { contents, verified: verified.clone(), update }
            }
            CandidateState::Merging { merge, .. } => {
                let landed = if contents == Contents::Branch { landed(state)? } else { Vec::new() };
                Self::Merge { contents, merge: merge.clone(), update, landed }
            }
            CandidateState::Refused(_) => return None,
        })
    }

    fn checking(contents: &Contents, state: &State) -> Option<Self> {
        let merged = || state.worklist.merged().map(|it| Arc::clone(&it.packet)).collect();
        Some(match contents {
            Contents::Packets(batch) => Self::Integrate {
                batch: batch.iter().map(|&it| QueueEntry::of(it, state)).collect::<Option<_>>()?,
                is_last: state.worklist.open() == batch.len(),
            },
            Contents::Branch => {
                let merged = state.worklist.all().iter().filter(|it| {
                    !it.retired && matches!(it.phase, Phase::Landed { merged: true, .. })
                });
                Self::Recheck {
                    landed: landed(state)?,
                    merged: merged.map(|it| Arc::clone(&it.packet)).collect(),
                }
            }
            Contents::Tick => Self::Tick {
                list: state.plan.list.clone()?,
                packets: state.unticked().map(|it| (it.number, Arc::clone(&it.packet))).collect(),
                merged: merged(),
            },
            Contents::Lessons => Self::UpdateLessons { merged: merged() },
        })
    }
}

impl BranchPosition {
    pub(crate) fn of(State { branch, .. }: &State) -> Self {
        Self {
            name: branch.name.clone(),
            base: branch.base.clone(),
            tip: branch.tip().clone(),
            edit: branch.edit.clone(),
            seen: branch.seen.clone(),
        }
    }
}

impl QueueEntry {
    fn of(number: PacketNumber, state: &State) -> Option<Self> {
        let progress = &state.worklist[number];
        Some(Self {
            number,
            packet: Arc::clone(&progress.packet),
            work: progress.work()?.clone(),
            attempt: progress.latest()?.number,
            description: progress.description(),
            verified: progress.verified.clone(),
        })
    }
}

/// The packets on the run's branch, each with its commit there.
fn landed(state: &State) -> Option<Vec<(QueueEntry, ObjectId)>> {
    let entry = |Landing { packet, commit }: &Landing| {
        Some((QueueEntry::of(*packet, state)?, commit.clone()))
    };
    state.branch.landed.iter().map(entry).collect()
}
