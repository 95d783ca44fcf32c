//! Chooses the run for a request: an unfinished one to continue, or a new one.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::{ObjectId, PacketNumber, RunId};
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Flags, Origin, Replay, Request, Target};
use dualloop_core::run::kind::RunKind;
use dualloop_core::run::state::{PacketProgress, State};
use jiff::Timestamp;

use super::open::PendingSession;
use super::{Supervisor, TaskRequest, policy};
use crate::runs;
use crate::store::inbox::Inbox;
use crate::store::input;
use crate::sys::error::{Error, Result};

impl Supervisor {
    /// The user's branch and its head. Fails while a merge, a rebase or the like is under way.
    pub(super) fn head_if_idle(&self) -> Result<(Target, ObjectId)> {
        if let Some(operation) = self.repo.unfinished_operation() {
            let remedy = "Finish or abort it first";
            return Err(Error::Repository(format!(
                "a {operation} is under way in this checkout. {remedy}."
            )));
        }
        self.repo.head()
    }

    /// Continues an unfinished run of this plan, or else starts a new one.
    pub(super) fn for_plan(
        &self,
        kind: RunKind,
        (target, head): (Target, ObjectId),
        source: Option<Utf8PathBuf>,
        plan: Plan,
    ) -> Result<PendingSession> {
        let source = source.map(Utf8PathBuf::into_string);
        let fits =
            |state: &State| state.target == target && state.continues(source.as_deref(), &plan);
        let found = runs::unfinished(&self.journal, fits)?;
        let new_run = || self.new_run(kind, target.clone(), head.clone());
        let continue_run = |run| -> Result<PendingSession> {
            let mut pending = PendingSession::new(run);
            pending.freeze(source.clone(), plan.clone());
            self.reconcile(&mut pending)?;
            Ok(pending)
        };
        let mut pending = continue_run(found.map_or_else(new_run, Ok)?)?;
        if plan.is_delegated && !pending.state.is_unfinished() {
            // The user has merged that earlier run's work by hand, and asks for the task again.
            pending = continue_run(new_run()?)?;
        }
        // Running the same plan again retries every packet that is not done.
        let failed =
            |progress: &&PacketProgress| pending.state.accepts(progress.number, &Request::Retry);
        let packets: Vec<_> =
            pending.state.worklist.planned().filter(failed).map(|p| p.number).collect();
        if !packets.is_empty() {
            pending.record(Event::Retried { packets });
        }
        Ok(pending)
    }

    pub(super) fn for_task(
        &self,
        TaskRequest { permissions, branch, source, plan, kept }: TaskRequest,
    ) -> Result<PendingSession> {
        let place = match branch {
            Some(name) => (Target::Branch(name.clone()), self.repo.branch_or_new(&name)?),
            None => self.head_if_idle()?,
        };
        if permissions.skill.is_none() {
            let mut pending = self.for_plan(RunKind::Task, place, source, plan)?;
            let queued = pending.state.worklist.planned().filter(|p| p.phase.is_pending());
            let forbidden: Vec<_> = queued
                .filter(|p| permissions.forbids_all(&p.packet.files))
                .map(|p| p.number)
                .collect();
            for packet in forbidden {
                let reason = "Its files are out of this task's reach: outside its `writes`, or in \
                              `core`, a skill or another task's. Run it yourself.";
                pending.record(Event::Failed { packet, reason: reason.into() });
            }
            return Ok(pending);
        }
        if let Some(latest) = self.journal.latest()? {
            let state = self.journal.load(&latest.origin)?;
            // Its supervisor was killed, and its agent may still be running.
            if state.session.outcome.is_none() {
                return Ok(PendingSession::new((latest.origin, state)));
            }
            self.journal.mark_finished(&state.run)?;
        }
        let mut pending = PendingSession::new(self.new_run(RunKind::Skill, place.0, place.1)?);
        pending.freeze(None, plan);
        if let Some(work) = kept {
            pending.record(Event::Inherited { packet: PacketNumber::from_index(0), work });
        }
        Ok(pending)
    }

    pub(super) fn for_replay(
        &self,
        packet: Packet,
        base: ObjectId,
        replay: Replay,
        flags: Flags,
    ) -> Result<PendingSession> {
        self.repo.require_checkout_of(&base)?;
        let mut pending =
            PendingSession::new(self.new_run(RunKind::Replay, self.repo.head()?.0, base)?);
        pending.freeze(None, Plan { packets: vec![packet], ..Plan::default() });
        let mut policy = policy::from_settings(&pending.state, &flags, &self.settings, &self.repo)?;
        policy::adapt_to_replay(&mut policy, replay);
        pending.record(Event::SessionOpened { policy: Box::new(policy), flags });
        Ok(pending)
    }

    pub(super) fn new_run(
        &self,
        kind: RunKind,
        target: Target,
        base: ObjectId,
    ) -> Result<(Origin, State)> {
        let now = Timestamp::now();
        let run = RunId::new(now, (now.subsec_microsecond() >> 4) as u16);
        // A ref cannot be a folder too.
        let folder =
            if self.repo.branch("dualloop")?.is_some() { "dualloop-runs" } else { "dualloop" };
        let origin = Origin { branch: format!("{folder}/{run}"), run, kind, target, base };
        Ok((origin.clone(), State::new(origin)))
    }

    pub(super) fn for_resume(&self) -> Result<PendingSession> {
        let inbox = Inbox::new(&self.layout);
        let can_resume = |state: &State| {
            state.worklist.has_open()
                || state.branch.has_work()
                || state.owes_bookkeeping()
                || !inbox.requests(&state.run).is_empty()
        };
        let found = match runs::unfinished(&self.journal, can_resume)? {
            Some(found) => found,
            None => {
                let none = || {
                    Error::Usage(
                        "there is no run to resume. Start one with `dualloop run PLAN`.".into(),
                    )
                };
                let latest = self.journal.latest()?.ok_or_else(none)?.origin;
                (latest.clone(), self.journal.load(&latest)?)
            }
        };
        let mut pending = PendingSession::new(found);
        let (source, mut replaced) = (pending.state.source.clone(), None);
        // An interrupted tick may have left the list half-written.
        let half_written =
            pending.state.queue.merging().and_then(|(candidate, _)| candidate.update.as_ref());
        let half_written = half_written.map(|update| self.repo.root().join(update.file()));
        if let Some(path) = source.as_deref().map(Utf8Path::new)
            && path.is_file()
            && half_written.as_deref() != Some(path)
        {
            let plan = input::plan(path)?.value;
            // The file may hold another run's plan by now.
            if pending.state.continues(source.as_deref(), &plan) {
                pending.freeze(source, plan);
            } else {
                replaced = Some(path.to_owned());
            }
        }
        self.reconcile(&mut pending)?;
        if let Some(path) = replaced {
            self.refuse_unplanned_merge(&pending.state, &path)?;
        }
        let is_complete =
            !pending.state.is_unfinished() && pending.state.unticked().next().is_none();
        if pending.state.session.outcome.is_some() && is_complete {
            let notice = format!(
                "Run {} is complete already. If a later `dualloop run` was killed before it \
                 began, give that command again.",
                pending.state.run
            );
            pending.record(Event::Noticed { notice });
        }
        Ok(pending)
    }

    /// Refuses to merge work that the plan file no longer has. Unless another run has used the file
    /// since, the user has removed all of this run's packets from it.
    fn refuse_unplanned_merge(&self, state: &State, plan: &Utf8Path) -> Result<()> {
        let is_latest = self.journal.latest()?.is_some_and(|latest| latest.origin.run == state.run);
        if !is_latest || !state.branch.has_work() || state.queue.is_merging_branch() {
            return Ok(());
        }
        Err(Error::Repository(format!(
            "{plan} has none of the packets of run {} any more, so their work stays on {}. Put \
             back those that you want, or give the file to `dualloop run`.",
            state.run, state.branch.name
        )))
    }
}
