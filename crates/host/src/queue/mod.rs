//! The steps of the merge queue: everything that moves the run's branch, and then the user's.

mod amend;
mod edited;
pub(crate) mod inspect;
mod integrate;
mod merge;
mod obstacles;
mod publish;
mod recheck;
mod teach;
mod tick;

use std::sync::Arc;

use dualloop_core::base::check::Verified;
use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::commit::Description;
use dualloop_core::commit::merged::Key;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{
    Bookkeeping, BookkeepingKind, BranchEdit, Event, Landing, Merge, Work,
};
use dualloop_core::run::queue::Step;
use dualloop_core::run::state::{Phase, State};

use self::edited::Rebased;
use crate::checks::workshop::Workshop;
use crate::runs::reconcile::MergeLookup;
use crate::sys::error::Result;

/// A packet's verified work.
struct QueueEntry {
    number: PacketNumber,
    packet: Arc<Packet>,
    work: Work,
    attempt: u32,
    account: Description,
    /// The build on which it landed, if it has.
    verified: Option<Arc<Verified>>,
}

impl QueueEntry {
    fn of(state: &State, number: PacketNumber) -> Option<Self> {
        let progress = &state.worklist[number];
        let (work, attempt) = (progress.work()?.clone(), progress.latest()?.number);
        let (packet, verified) = (Arc::clone(&progress.packet), progress.verified.clone());
        Some(Self { number, packet, work, attempt, account: progress.description(), verified })
    }
}

/// A step, with all that it needs from the state.
pub(crate) struct QueueStep {
    branch: String,
    base: ObjectId,
    tip: ObjectId,
    /// The user's version of the branch, and where they left it.
    edit: Option<BranchEdit>,
    seen: Option<ObjectId>,
    kind: Kind,
}

enum Kind {
    Baseline,
    Integrate { batch: Vec<QueueEntry>, is_last: bool },
    Rebuild { onto: ObjectId, landed: Vec<(QueueEntry, ObjectId)>, lookup: MergeLookup },
    Recheck { landed: Vec<(QueueEntry, ObjectId)>, merged: Vec<Arc<Packet>> },
    ClearMerge(Verified),
    Merge { merge: Merge, landed: Vec<(QueueEntry, ObjectId)> },
    Tick(tick::Due, MergeLookup),
    Teach { merged: Vec<Arc<Packet>> },
    MergeAmendment((Bookkeeping, Merge)),
}

impl QueueStep {
    pub(crate) fn new(state: &State, step: &Step) -> Option<Self> {
        let branch = &state.branch;
        let landed = || {
            let entry = |Landing { packet, commit }: &Landing| {
                Some((QueueEntry::of(state, *packet)?, commit.clone()))
            };
            branch.landed.iter().map(entry).collect::<Option<Vec<_>>>()
        };
        let merged = || state.worklist.merged().map(|p| Arc::clone(&p.packet)).collect();
        let kind = match step {
            Step::Baseline => Kind::Baseline,
            Step::Integrate(batch) => Kind::Integrate {
                batch: batch.iter().map(|&n| QueueEntry::of(state, n)).collect::<Option<_>>()?,
                is_last: state.worklist.open() == batch.len(),
            },
            Step::Rebuild => Kind::Rebuild {
                onto: branch.next_base().clone(),
                landed: landed()?,
                lookup: MergeLookup::of_settled(state),
            },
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
            Step::Amend(BookkeepingKind::Tick) => Kind::Tick(
                tick::Due {
                    list: state.plan.list.clone()?,
                    packets: state.unticked().map(|p| (p.number, Arc::clone(&p.packet))).collect(),
                    merged: merged(),
                },
                MergeLookup::of_settled(state),
            ),
            Step::Amend(BookkeepingKind::Lessons) => Kind::Teach { merged: merged() },
            Step::MergeAmendment => Kind::MergeAmendment(state.amendments.merging.clone()?),
        };
        Some(Self {
            branch: branch.name.clone(),
            base: branch.base.clone(),
            tip: branch.tip().clone(),
            edit: branch.edit.clone(),
            seen: branch.seen.clone(),
            kind,
        })
    }

    pub(crate) fn run(&self, workshop: &Workshop) -> Result<Vec<Event>> {
        let news = self.look_at_target(workshop)?;
        if !news.is_empty() {
            return Ok(news);
        }
        let mut edit = self.edit.clone();
        let event = match &self.kind {
            Kind::Baseline => recheck::baseline(workshop, &self.base)?,
            Kind::Integrate { batch, is_last } => {
                integrate::integrate(workshop, &self.tip, batch, *is_last)?
            }
            Kind::Rebuild { onto, landed, .. } => {
                self.rebuild(workshop, onto, landed, &mut edit)?
            }
            Kind::Recheck { landed, merged } => {
                recheck::recheck(workshop, &self.base, &self.tip, landed, merged)?
            }
            Kind::ClearMerge(verified) => merge::clear(workshop, &self.base, verified)?
                .map_or_else(Event::from, |merge| Event::MergeBegan { merge }),
            Kind::Merge { merge, landed } => merge::merge(workshop, merge, landed)?,
            Kind::Tick(due, _) => {
                amend::begun(BookkeepingKind::Tick, &due.list, due.begin(workshop, &self.base))?
            }
            Kind::Teach { merged } => {
                let begun = teach::begin(workshop, &self.base, merged);
                amend::begun(BookkeepingKind::Lessons, teach::file_of(workshop).as_str(), begun)?
            }
            Kind::MergeAmendment((bookkeeping, merge)) => {
                amend::finish(workshop, bookkeeping, merge)?
            }
        };
        if let (Event::Rejected { packet, findings, .. }, Some(edit)) = (&event, &edit)
            && edit.packets.iter().any(|landing| landing.packet == *packet)
        {
            return Err(edited::refusal(&self.branch, findings));
        }
        let new_tip = match (&event, &self.kind) {
            (Event::Landed { verified, .. } | Event::Rechecked { verified }, _) => {
                Some(verified.commit().clone())
            }
            (Event::Rebuilt { base, commits }, _) if commits.is_empty() && edit.is_none() => {
                Some(base.clone())
            }
            (
                Event::Rejected { packet, .. },
                Kind::Rebuild { landed, .. } | Kind::Recheck { landed, .. },
            ) => match landed.iter().find(|(entry, _)| entry.number == *packet) {
                Some((entry, _)) => self.tip_without(workshop, entry)?,
                None => None,
            },
            _ => None,
        };
        let new_tip = new_tip.filter(|_| workshop.replay.is_none());
        let renamed = new_tip
            .map(|tip| publish::publish(workshop, &self.branch, self.seen.as_ref(), &tip))
            .transpose()?;
        let is_rebased = matches!(event, Event::Rebuilt { .. }) && edit != self.edit;
        let rebased = is_rebased.then(|| Event::BranchEdited { seen: self.seen.clone(), edit });
        Ok(renamed.flatten().into_iter().chain(rebased).chain([event]).collect())
    }

    /// What the user has merged by hand must not land again, and what they reverted is not ticked.
    fn look_at_target(&self, workshop: &Workshop) -> Result<Vec<Event>> {
        let (head, lookup) = match &self.kind {
            Kind::Rebuild { onto, lookup, .. } => (onto.clone(), lookup),
            Kind::Tick(_, lookup) => match merge::locate(workshop, &self.base)? {
                Ok(located) => (located.head, lookup),
                Err(_) => return Ok(Vec::new()),
            },
            _ => return Ok(Vec::new()),
        };
        if head == self.base { Ok(Vec::new()) } else { lookup.ask(&workshop.repo, &head) }
    }

    /// Leaves in `edit` what has become of it.
    fn rebuild(
        &self,
        workshop: &Workshop,
        onto: &ObjectId,
        landed: &[(QueueEntry, ObjectId)],
        edit: &mut Option<BranchEdit>,
    ) -> Result<Event> {
        if let Some(old) = &self.edit {
            *edit = match edited::rebase(&workshop.repo, &self.branch, old, &self.base, onto)? {
                Rebased::Edit(rebased) => rebased,
                Rebased::Merged(_) if old.packets.is_empty() => None,
                Rebased::Merged(commit) => {
                    let found =
                        |it: &Landing| Landing { packet: it.packet, commit: commit.clone() };
                    return Ok(Event::FoundMerged {
                        commits: old.packets.iter().map(found).collect(),
                    });
                }
            };
        }
        integrate::rebuild(workshop, onto, edit.as_ref(), landed)
    }

    /// Where to cut the branch back to, so that it stops showing a packet as soon as that leaves.
    fn tip_without(&self, workshop: &Workshop, entry: &QueueEntry) -> Result<Option<ObjectId>> {
        let Workshop { repo, refs, .. } = workshop;
        let Some(published) = repo.refs(&[&refs.published()])?.pop() else { return Ok(None) };
        let shown = repo.history(&published.id, &[&self.base])?;
        let Some(commit) = shown.carrier(&Key::of(&entry.packet)) else { return Ok(None) };
        // The commits above it are still needed, until they have been made again.
        repo.keep(&refs.rebuilt(), &self.tip, &self.base)?;
        Ok(commit.parents.first().cloned())
    }
}
