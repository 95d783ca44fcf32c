//! Finds which of a run's packets the target branch holds now.

use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::commit::merged::PacketKey;
use dualloop_core::run::event::{Event, Landing, Withdrawal};
use dualloop_core::run::state::{PacketProgress, Phase, State};

use super::earlier;
use crate::git::{History, KnownCommit, MergeState, Repo, SoughtChange};
use crate::store::journal::Journal;
use crate::sys::error::Result;

/// The packets to look up in git, with everything that the lookup needs from the state.
pub(crate) struct MergeLookup {
    packets: Vec<(PacketNumber, Phase, SoughtChange)>,
    base: ObjectId,
    /// Set if nothing in this commit's history can count.
    since: Option<ObjectId>,
}

pub(super) fn sought_change(state: &State, progress: &PacketProgress) -> SoughtChange {
    let (branch, commit) = (&state.branch, progress.own_commit.clone());
    let known = commit.map(|commit| KnownCommit {
        from: None,
        commit,
        last: branch.last_own_commit.clone(),
        base: branch.base.clone(),
    });
    SoughtChange {
        key: Some(PacketKey::of(&progress.packet)),
        holder: state.pulls.merge_of(progress.number).or(progress.phase.commit()).cloned(),
        known,
    }
}

fn is_settled(progress: &PacketProgress) -> bool {
    progress.phase.is_landed() || (progress.phase.is_given_up() && progress.own_commit.is_some())
}

impl MergeLookup {
    /// The lookup for a pending session: every packet that is neither being worked on nor replaced.
    pub(crate) fn of_all(state: &State) -> Self {
        Self::new(state, |progress| {
            // `add` always does its task.
            (!progress.is_added || progress.own_commit.is_some())
                && !matches!(progress.phase, Phase::Working | Phase::Replaced)
        })
    }

    /// The lookup for landed packets, and for given-up ones that have a commit. It leaves out those
    /// that may be in progress.
    pub(crate) fn of_settled(state: &State) -> Self {
        Self::new(state, is_settled)
    }

    /// Like [`Self::of_settled`], for a step of the merge queue. A run that `add` feeds asks only
    /// about its branch, or each step would cost more than the last.
    pub(crate) fn for_step(state: &State) -> Self {
        if !state.is_fed || state.plan.list.is_some() {
            return Self::of_settled(state);
        }
        let lookup = Self::new(state, |it| it.phase.is_landed() && !it.is_merged());
        Self { since: Some(state.branch.base.clone()), ..lookup }
    }

    fn new(state: &State, is_asked: fn(&PacketProgress) -> bool) -> Self {
        let asked = state.worklist.planned().filter(|progress| is_asked(progress));
        let is_own_work = state.plan.is_delegated || asked.clone().all(|p| p.own_commit.is_some());
        Self {
            packets: asked.map(|p| (p.number, p.phase.clone(), sought_change(state, p))).collect(),
            base: state.branch.base.clone(),
            since: is_own_work.then(|| state.branch.first_base.clone()),
        }
    }

    pub(crate) fn ask(&self, repo: &Repo, head: &ObjectId) -> Result<Vec<Event>> {
        if self.packets.is_empty() {
            return Ok(Vec::new());
        }
        self.answer(repo, &self.history(repo, head)?)
    }

    /// Like [`Self::ask`], but also recognises the work of earlier runs that the user has squashed
    /// or amended.
    pub(crate) fn ask_with_journal(
        mut self,
        repo: &Repo,
        head: &ObjectId,
        journal: &Journal,
    ) -> Result<Vec<Event>> {
        let history = self.history(repo, head)?;
        if self.since.is_none() {
            let sought = self.packets.iter_mut().map(|(_, _, sought)| sought);
            earlier::fill_in(journal, sought.filter(|sought| sought.known.is_none()))?;
        }
        self.answer(repo, &history)
    }

    fn history<'a>(&self, repo: &'a Repo, head: &ObjectId) -> Result<History<'a>> {
        repo.history(head, self.since.as_ref().as_slice())
    }

    fn answer(&self, repo: &Repo, history: &History) -> Result<Vec<Event>> {
        let (mut commits, mut packets) = (Vec::new(), Vec::new());
        for (packet, phase, sought) in &self.packets {
            match (history.merge_state(sought)?, phase) {
                (MergeState::Merged(commit), _) => {
                    if *phase != (Phase::Landed { commit: commit.clone(), merged: true }) {
                        commits.push(Landing { packet: *packet, commit });
                    }
                }
                (_, Phase::Landed { merged: true, .. }) => packets.push(*packet),
                // The user merged it by hand, and then reverted it. A revert from before the base
                // concerns older work.
                (MergeState::Reverted(commit), Phase::Landed { .. })
                    if repo.has(self.base.as_str())?
                        && !repo.is_ancestor(&commit, &self.base)? =>
                {
                    packets.push(*packet);
                }
                (MergeState::Reverted(_) | MergeState::Absent, _) => {}
            }
        }
        let found = (!commits.is_empty()).then_some(Event::FoundMerged { commits });
        let cause = Withdrawal::OffTarget;
        let gone = (!packets.is_empty()).then_some(Event::Withdrawn { packets, cause });
        Ok(found.into_iter().chain(gone).collect())
    }
}
