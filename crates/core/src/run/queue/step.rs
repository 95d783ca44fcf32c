//! The merge queue's steps. Each carries the data that it needs, since the state goes on changing.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::is_merge_due;
use crate::base::check::Verified;
use crate::base::id::{ObjectId, PacketNumber};
use crate::commit::Description;
use crate::plan::Packet;
use crate::run::event::{Bookkeeping, BranchEdit, Contents, Landing, Merge, Work};
use crate::run::state::{Candidate, CandidateState, Foundations, PacketProgress, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Set up the clean checkout, and run the project's checks without the run's work.
    Baseline,
    /// Commit the first of the waiting packets on `parent`, as one candidate.
    Stack {
        parent: ObjectId,
        waiting: Vec<QueueEntry>,
        /// How many to take, so that the free checkouts share the work.
        share: usize,
    },
    /// Recreate the landed commits, on a new base or without a packet that has left.
    Rebuild { onto: ObjectId, landed: Vec<(QueueEntry, ObjectId)> },
    /// Run the checks of every landed and merged packet at the tip.
    Recheck { landed: Vec<(QueueEntry, ObjectId)>, merged: Vec<Arc<Packet>>, ticks: Option<Ticks> },
    /// Commit these packets on the base without the others, and run their checks there.
    CheckPart { landed: Vec<(QueueEntry, ObjectId)>, merged: Vec<Arc<Packet>> },
    /// Make and check a commit for each packet's pull request. They go on `upstream`, if the base
    /// lacks that.
    Split {
        landed: Vec<(QueueEntry, ObjectId)>,
        foundations: Foundations,
        upstream: Option<ObjectId>,
    },
    /// Make and check the commit that ticks merged packets off in the list.
    Tick { ticks: Ticks, merged: Vec<Arc<Packet>> },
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

/// The packets that are to be ticked off in the plan's list.
#[derive(Clone, Debug, PartialEq)]
pub struct Ticks {
    pub list: String,
    pub packets: Vec<(PacketNumber, Arc<Packet>)>,
}

impl Ticks {
    /// The tick that can go with the next merge, once `landing` have landed. It also ticks the
    /// list's checkpoints, so there is none if tests may go on failing.
    pub(super) fn with_merge(state: &State, landing: &BTreeSet<PacketNumber>) -> Option<Self> {
        let (session, worklist) = (&state.session, &state.worklist);
        let is_green = session.baseline.as_ref()?.checks.iter().all(|it| it.verdict.passed());
        let list = state.plan.list.clone().filter(|_| is_green)?;
        let is_done = |progress: &&PacketProgress| {
            let last = worklist.final_replacement(progress.number);
            last.phase.is_landed() || landing.contains(&last.number)
        };
        let roots = worklist.planned().filter(|it| !it.retired && it.root == it.number);
        let due = roots.filter(is_done).filter(|it| !state.bookkeeping.is_ticked(it.number));
        Some(Self { list, packets: due.map(|it| (it.number, Arc::clone(&it.packet))).collect() })
    }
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
    /// Its checks have not run in its slot, so the gates on its tests are still to come.
    pub is_unchecked: bool,
    pub owes_old_tests: bool,
}

impl Step {
    /// Returns the step that moves the candidate to its next state.
    pub(super) fn of(
        Candidate { contents, state: stage, update }: &Candidate,
        state: &State,
        now: Timestamp,
    ) -> Option<Self> {
        let (contents, update) = (contents.clone(), update.clone());
        Some(match stage {
            CandidateState::Stale { onto, .. } => {
                Self::Rebuild { onto: onto.clone(), landed: landed(state)? }
            }
            CandidateState::Rebuilt | CandidateState::Checking => {
                Self::checking(&contents, state, now)?
            }
            CandidateState::Verified(verified) => {
                Self::PrepareMerge { contents, verified: verified.clone(), update }
            }
            CandidateState::Merging { merge, .. } => {
                let landed = match &contents {
                    Contents::Branch => landed(state)?,
                    Contents::Part(packets) => entries(state, packets)?,
                    Contents::Tick | Contents::Lessons => Vec::new(),
                };
                Self::Merge { contents, merge: merge.clone(), update, landed }
            }
            CandidateState::Refused(_) => return None,
        })
    }

    pub(super) fn split(state: &State) -> Option<Self> {
        let is_due = |packet: &PacketNumber| state.pulls.merge_of(*packet).is_none();
        let (mut landed, mut foundations) = (landed(state)?, state.foundations());
        landed.retain(|(entry, _)| is_due(&entry.number));
        foundations.retain_mut(|(packet, below)| {
            below.retain(is_due);
            is_due(packet)
        });
        Some(Self::Split { landed, foundations, upstream: state.pulls.upstream.clone() })
    }

    fn checking(contents: &Contents, state: &State, now: Timestamp) -> Option<Self> {
        Some(match contents {
            Contents::Branch => Self::Recheck {
                landed: landed(state)?,
                merged: merged(state),
                ticks: is_merge_due(state, now)
                    .then(|| Ticks::with_merge(state, &BTreeSet::new()))
                    .flatten(),
            },
            Contents::Part(packets) => {
                Self::CheckPart { landed: entries(state, packets)?, merged: merged(state) }
            }
            Contents::Tick => Self::Tick {
                ticks: Ticks {
                    list: state.plan.list.clone()?,
                    packets: state
                        .unticked()
                        .map(|it| (it.number, Arc::clone(&it.packet)))
                        .collect(),
                },
                merged: merged(state),
            },
            Contents::Lessons => Self::UpdateLessons { merged: merged(state) },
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
    pub(super) fn of(number: PacketNumber, state: &State) -> Option<Self> {
        let progress = &state.worklist[number];
        Some(Self {
            number,
            packet: Arc::clone(&progress.packet),
            work: progress.work()?.clone(),
            attempt: progress.latest()?.number,
            description: progress.description(),
            verified: progress.verified.clone(),
            is_unchecked: progress.is_unchecked(),
            owes_old_tests: progress.owes_old_tests(),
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

fn entries(state: &State, packets: &[PacketNumber]) -> Option<Vec<(QueueEntry, ObjectId)>> {
    let entry = |&packet: &PacketNumber| {
        Some((QueueEntry::of(packet, state)?, state.worklist[packet].phase.commit()?.clone()))
    };
    packets.iter().map(entry).collect()
}

/// The merged packets whose own checks must go on passing. In a run that `add` feeds there are
/// none, or each merge would cost more than the last.
fn merged(state: &State) -> Vec<Arc<Packet>> {
    let all = state.worklist.planned().take_while(|_| !state.is_fed);
    all.filter(|it| !it.retired && it.is_merged()).map(|it| Arc::clone(&it.packet)).collect()
}
