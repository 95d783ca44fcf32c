//! Runs the steps of the merge queue: everything that moves the run's branch, and then the user's.

mod bookkeeping;
mod candidate;
mod edited;
mod inspect;
mod integrate;
mod lessons;
mod merge;
mod obstacles;
mod old_tests;
mod part;
mod publish;
mod recheck;
mod revert;
mod shards;
mod tick;

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::merged::PacketKey;
use dualloop_core::run::event::{BranchEdit, Contents, Event, Landing};
use dualloop_core::run::queue::{BranchPosition, QueueEntry, Step};
use dualloop_gates::check::Suite;

pub(crate) use self::candidate::CandidateCheck;
use self::edited::Rebased;
pub(crate) use self::inspect::inspect;
pub use self::revert::RevertError;
use crate::checks::Checks;
use crate::runs::reconcile::MergeLookup;
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::Result;

/// What the merge queue needs from the session.
#[derive(Clone, Copy)]
pub(crate) struct QueueContext<'a> {
    pub(crate) project: &'a Project,
    pub(crate) run: &'a Run,
    pub(crate) checks: &'a Checks,
}

impl QueueContext<'_> {
    /// Runs the step, and moves the run's branch to what has then been verified.
    ///
    /// `lookup` is needed for a step that [builds on the user's new commits](needs_lookup).
    pub(crate) fn run_step(
        &self,
        step: &Step,
        branch: &BranchPosition,
        lookup: Option<&MergeLookup>,
    ) -> Result<Vec<Event>> {
        let events = lookup
            .map_or(Ok(Vec::new()), |it| self.find_merged_or_reverted(step, &branch.base, it))?;
        if !events.is_empty() {
            return Ok(events);
        }
        let (BranchPosition { name, base, tip, seen, .. }, mut edit) =
            (branch, branch.edit.clone());
        let event = match step {
            Step::Baseline => recheck::baseline(self, base)?,
            Step::Stack { parent, waiting, share } => {
                integrate::stack_next(self, tip, parent, waiting, *share)?
            }
            Step::Rebuild { onto, landed } => self.rebuild(branch, onto, landed, &mut edit)?,
            Step::Recheck { landed, merged, ticks } => {
                recheck::Recheck { queue: self, branch, landed, merged }.run(ticks.as_ref())?
            }
            Step::CheckPart { landed, merged } => part::check(self, base, landed, merged)?,
            Step::Split { landed, foundations, upstream } => {
                part::split(self, branch, landed, foundations.clone(), upstream.as_ref())?
            }
            Step::Tick { ticks, merged } => {
                let made = tick::PendingTick { ticks, merged }.make(self, base);
                bookkeeping::outcome(Contents::Tick, &ticks.list, made)?
            }
            Step::UpdateLessons { merged } => {
                let made = lessons::make(self, base, merged);
                bookkeeping::outcome(Contents::Lessons, lessons::file_of(self).as_str(), made)?
            }
            Step::PrepareMerge { contents, verified, update } => {
                merge::check_mergeable(self, base, contents, verified, update.as_ref())?
            }
            Step::Merge { contents, merge, update, landed } => {
                return merge::merge(self, contents, merge, update.as_ref(), landed);
            }
        };
        if let (Event::Rejected { packet, findings, .. }, Some(edit)) = (&event, &edit)
            && edit.packets.iter().any(|landing| landing.packet == *packet)
        {
            return Err(edited::refusal(name, findings));
        }
        let new_tip = match (&event, step) {
            (Event::CandidateVerified { .. }, Step::Recheck { .. }) => Some(tip.clone()),
            (Event::Rebuilt { base, commits }, _) if commits.is_empty() && edit.is_none() => {
                Some(base.clone())
            }
            (
                Event::Rejected { packet, .. },
                Step::Rebuild { landed, .. } | Step::Recheck { landed, .. },
            ) => match landed.iter().find(|(entry, _)| entry.number == *packet) {
                Some((entry, _)) => self.tip_without(branch, entry)?,
                None => None,
            },
            _ => None,
        };
        let new_tip = new_tip.filter(|_| self.run.rules.publishes);
        let renamed =
            new_tip.map(|tip| publish::publish(self, name, seen.as_ref(), &tip)).transpose()?;
        let is_rebased = matches!(event, Event::Rebuilt { .. }) && edit != branch.edit;
        let rebased = is_rebased.then(|| Event::BranchEdited { seen: seen.clone(), edit });
        Ok(renamed.flatten().into_iter().chain(rebased).chain([event]).collect())
    }

    /// Finds what the user has merged by hand, which must not land again, and what they have
    /// reverted, which must not be ticked.
    fn find_merged_or_reverted(
        &self,
        step: &Step,
        base: &ObjectId,
        lookup: &MergeLookup,
    ) -> Result<Vec<Event>> {
        let head = match step {
            Step::Rebuild { onto, .. } => Some(onto.clone()),
            _ => merge::locate(self, base)?.ok().map(|located| located.head),
        };
        head.filter(|head| head != base)
            .map_or(Ok(Vec::new()), |head| lookup.ask(&self.project.repo, &head))
    }

    fn project_suite(&self) -> Suite {
        Suite::of_project(&self.project.settings.project)
    }

    /// Rebuilds the branch on `onto`, and stores the user's rebased version of it in `edit`.
    fn rebuild(
        &self,
        branch: &BranchPosition,
        onto: &ObjectId,
        landed: &[(QueueEntry, ObjectId)],
        edit: &mut Option<BranchEdit>,
    ) -> Result<Event> {
        if let Some(old) = &branch.edit {
            *edit = match edited::rebase(&self.project.repo, &branch.name, old, &branch.base, onto)?
            {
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
        integrate::rebuild(self, onto, edit.as_ref(), landed)
    }

    /// The commit to reset the branch to, so that a rejected packet disappears from it at once.
    fn tip_without(&self, branch: &BranchPosition, entry: &QueueEntry) -> Result<Option<ObjectId>> {
        let (repo, refs) = (&self.project.repo, &self.run.refs);
        let Some(published) = repo.refs(&[&refs.published()])?.pop() else { return Ok(None) };
        let shown = repo.history(&published.id, &[&branch.base])?;
        let Some(commit) = shown.commit_with_trailers(&PacketKey::of(&entry.packet)) else {
            return Ok(None);
        };
        // The commits above it are still needed, until they have been made again.
        repo.keep(&refs.rebuilt(), &branch.tip, &branch.base)?;
        Ok(commit.parents.first().cloned())
    }
}

/// Whether the step builds on the user's new commits, and so has to look for merged work in them.
pub(crate) fn needs_lookup(step: &Step) -> bool {
    matches!(step, Step::Rebuild { .. } | Step::Tick { .. })
}
