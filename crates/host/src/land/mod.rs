//! The steps of the merge queue: everything that moves the run's branch, and then the user's.

mod amend;
mod integrate;
mod merge;
mod obstacles;
mod publish;
mod recheck;
mod teach;
mod tick;

use std::sync::Arc;

use dualloop_core::check::Verified;
use dualloop_core::commit::{Account, task_digest};
use dualloop_core::event::{Amendment, Chore, Event, Landing, Merge, Work};
use dualloop_core::id::{ObjectId, PacketNumber};
use dualloop_core::plan::Packet;
use dualloop_core::queue::Step;
use dualloop_core::state::{Phase, State};

use crate::error::Result;
use crate::workshop::Workshop;

/// A packet's verified work.
struct Piece {
    number: PacketNumber,
    packet: Arc<Packet>,
    work: Work,
    attempt: u32,
    account: Account,
    /// The build on which it landed, if it has.
    verified: Option<Arc<Verified>>,
}

impl Piece {
    fn of(state: &State, number: PacketNumber) -> Option<Self> {
        let progress = &state.worklist[number];
        let (work, attempt) = (progress.work()?.clone(), progress.latest()?.number);
        let (packet, verified) = (Arc::clone(&progress.packet), progress.verified.clone());
        Some(Self { number, packet, work, attempt, account: Account::of(progress), verified })
    }

    /// What its commit's trailers say.
    fn key(&self) -> (String, String) {
        (self.packet.id.to_string(), task_digest(&self.packet))
    }
}

/// A step, with all that it needs from the state.
pub(crate) struct QueueStep {
    branch: String,
    base: ObjectId,
    tip: ObjectId,
    kind: Kind,
}

enum Kind {
    Baseline,
    Integrate(Vec<Piece>),
    Rebuild { onto: ObjectId, landed: Vec<(Piece, ObjectId)> },
    Recheck { landed: Vec<(Piece, ObjectId)>, merged: Vec<Arc<Packet>> },
    ClearMerge(Verified),
    Merge { merge: Merge, landed: Vec<(Piece, ObjectId)> },
    Tick(tick::Due),
    Teach { merged: Vec<Arc<Packet>> },
    MergeAmendment((Amendment, Merge)),
}

impl QueueStep {
    pub(crate) fn new(state: &State, step: &Step) -> Option<Self> {
        let branch = &state.branch;
        let landed = || {
            let piece = |Landing { packet, commit }: &Landing| {
                Some((Piece::of(state, *packet)?, commit.clone()))
            };
            branch.landed.iter().map(piece).collect::<Option<Vec<_>>>()
        };
        let merged = || state.worklist.merged().map(|p| Arc::clone(&p.packet)).collect();
        let kind = match step {
            Step::Baseline => Kind::Baseline,
            Step::Integrate(batch) => {
                Kind::Integrate(batch.iter().map(|&n| Piece::of(state, n)).collect::<Option<_>>()?)
            }
            Step::Rebuild => Kind::Rebuild { onto: branch.next_base().clone(), landed: landed()? },
            Step::Recheck => {
                let merged = state.worklist.all().iter().filter(|progress| {
                    !progress.retired
                        && matches!(progress.phase, Phase::Landed { merged: true, .. })
                });
                Kind::Recheck {
                    landed: landed()?,
                    merged: merged.map(|p| Arc::clone(&p.packet)).collect(),
                }
            }
            Step::ClearMerge => Kind::ClearMerge(branch.proof()?.clone()),
            Step::Merge => Kind::Merge { merge: branch.merging.clone()?, landed: landed()? },
            Step::Amend(Chore::Tick) => Kind::Tick(tick::Due {
                list: state.plan.list.clone()?,
                packets: state.unticked().map(|p| (p.number, Arc::clone(&p.packet))).collect(),
                merged: merged(),
            }),
            Step::Amend(Chore::Lessons) => Kind::Teach { merged: merged() },
            Step::MergeAmendment => Kind::MergeAmendment(state.amendments.merging.clone()?),
        };
        Some(Self {
            branch: branch.name.clone(),
            base: branch.base.clone(),
            tip: branch.tip().clone(),
            kind,
        })
    }

    pub(crate) fn run(&self, workshop: &Workshop) -> Result<Vec<Event>> {
        let event = match &self.kind {
            Kind::Baseline => recheck::baseline(workshop, &self.base)?,
            Kind::Integrate(batch) => integrate::integrate(workshop, &self.tip, batch)?,
            Kind::Rebuild { onto, landed } => {
                integrate::rebuild(workshop, &self.base, onto, landed)?
            }
            Kind::Recheck { landed, merged } => {
                recheck::recheck(workshop, &self.base, &self.tip, landed, merged)?
            }
            Kind::ClearMerge(verified) => merge::clear(workshop, &self.base, verified)?
                .map_or_else(Event::from, |merge| Event::MergeBegan { merge }),
            Kind::Merge { merge, landed } => merge::merge(workshop, merge, landed)?,
            Kind::Tick(due) => {
                amend::begun(Chore::Tick, &due.list, due.begin(workshop, &self.base))?
            }
            Kind::Teach { merged } => {
                let begun = teach::begin(workshop, &self.base, merged);
                amend::begun(Chore::Lessons, teach::file_of(workshop).as_str(), begun)?
            }
            Kind::MergeAmendment((amendment, merge)) => amend::finish(workshop, amendment, merge)?,
        };
        let new_tip = match (&event, &self.kind) {
            (Event::Landed { verified, .. } | Event::Rechecked { verified }, _) => {
                Some(verified.commit().clone())
            }
            (Event::Rebuilt { base, commits }, _) if commits.is_empty() => Some(base.clone()),
            (
                Event::Rejected { packet, .. },
                Kind::Rebuild { landed, .. } | Kind::Recheck { landed, .. },
            ) => match landed.iter().find(|(piece, _)| piece.number == *packet) {
                Some((piece, _)) => self.tip_without(workshop, piece)?,
                None => None,
            },
            _ => None,
        };
        let new_tip = new_tip.filter(|_| workshop.replay.is_none());
        let renamed =
            new_tip.map(|tip| publish::publish(workshop, &self.branch, &tip)).transpose()?;
        Ok(renamed.flatten().into_iter().chain([event]).collect())
    }

    /// Where to cut the branch back to, so that it stops showing a packet as soon as that leaves.
    fn tip_without(&self, workshop: &Workshop, piece: &Piece) -> Result<Option<ObjectId>> {
        let Workshop { repo, refs, .. } = workshop;
        let Some(published) = repo.refs(&[&refs.published()])?.pop() else { return Ok(None) };
        let shown = repo.packets_between(&self.base, &published.id)?;
        let Some(commit) = shown.get(&piece.key()) else { return Ok(None) };
        // The commits above it are still needed, until they have been made again.
        repo.keep(&refs.rebuilt(), &self.tip, &self.base)?;
        repo.parent(commit).map(Some)
    }
}
