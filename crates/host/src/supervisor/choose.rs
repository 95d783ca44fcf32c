//! Chooses the run for a request: an unfinished one to continue, or a new one.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::{ObjectId, PacketNumber, RunId};
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Flags, Origin, Outcome, Replay, Request, Target};
use dualloop_core::run::kind::RunKind;
use dualloop_core::run::state::{PacketProgress, State};
use jiff::Timestamp;

use super::open::PendingSession;
use super::{Supervisor, TaskRequest, policy};
use crate::runs;
use crate::store::inbox::{Addition, Inbox};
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
            pending.freeze(&self.repo, source.clone(), plan.clone());
            self.reconcile(&mut pending)?;
            Ok(pending)
        };
        let mut pending = continue_run(found.map_or_else(new_run, Ok)?)?;
        if plan.is_delegated && !pending.state.is_unfinished() {
            // The user has merged that earlier run's work by hand, and asks for the task again.
            pending = continue_run(new_run()?)?;
        }
        // Running the same plan again retries every packet that is not done.
        let failed = |it: &&PacketProgress| {
            it.is_wanted() && pending.state.accepts(it.number, &Request::Retry)
        };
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
        pending.freeze(&self.repo, None, plan);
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
        pending.freeze(&self.repo, None, Plan { packets: vec![packet], ..Plan::default() });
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

    /// Loads a run of this instance, as the journal has it.
    pub(super) fn load(&self, run: &RunId) -> Result<PendingSession> {
        let listed = self.journal.runs()?.into_iter().find(|listed| listed.origin.run == *run);
        let origin = listed.map(|listed| listed.origin).ok_or_else(|| {
            Error::Usage(format!("run {run} is a scheduled task's. Use `dualloop task run`."))
        })?;
        Ok(PendingSession::new((origin.clone(), self.journal.load(&origin)?)))
    }

    pub(super) fn for_resume(&self, run: Option<&RunId>) -> Result<PendingSession> {
        let none = || {
            Error::Usage("there is no run to resume. Start one with `dualloop run PLAN`.".into())
        };
        let latest = self.journal.latest()?.ok_or_else(none)?.origin.run;
        let (mut pending, inbox) = (self.load(run.unwrap_or(&latest))?, Inbox::new(&self.layout));
        let can_resume = |state: &State| {
            state.worklist.has_open()
                || state.branch.has_work()
                || state.owes_bookkeeping()
                || !inbox.requests(&state.run).is_empty()
        };
        if run.is_none()
            && !pending.state.is_discarded
            && !can_resume(&pending.state)
            && let Some(earlier) = runs::unfinished(&self.journal, can_resume)?
        {
            pending = PendingSession::new(earlier);
        }
        let mut pending = self.brought_up_to_date(pending)?;
        let state = &pending.state;
        let is_complete =
            !can_resume(state) && !state.is_unfinished() && state.unticked().next().is_none();
        if state.session.outcome.is_some() && is_complete {
            let notice = format!(
                "Run {} is complete already. If a later `dualloop run` was killed before it \
                 began, give that command again.",
                state.run
            );
            pending.record(Event::Noticed { notice });
        }
        Ok(pending)
    }

    /// The run that the oldest addition joins: the one that it names, the latest if that is an
    /// unfinished queue of such additions, or else a new one.
    pub(super) fn for_addition(&self, addition: &Addition) -> Result<PendingSession> {
        if let Some(run) = &addition.run {
            return self.brought_up_to_date(self.load(run)?);
        }
        if let Some(latest) = self.journal.latest()?.filter(|latest| latest.unfinished) {
            let pending = self.load(&latest.origin.run)?;
            let state = &pending.state;
            // What the user or a limit has stopped goes on only with `resume`.
            let was_ended =
                matches!(state.session.outcome, Some(Outcome::Stopped | Outcome::Limited));
            if state.is_fed && state.plan.packets.is_empty() && addition.is_for(state) && !was_ended
            {
                return self.brought_up_to_date(pending);
            }
        }
        let head = match &addition.target {
            Target::Branch(name) => self.repo.branch(name)?.map(|branch| branch.id),
            Target::DetachedHead => None,
        };
        let head = head.map_or_else(|| self.repo.head().map(|(_, head)| head), Ok)?;
        Ok(PendingSession::new(self.new_run(RunKind::Plan, addition.target.clone(), head)?))
    }

    /// Reads the run's plan again, and reconciles the run with git.
    pub(super) fn brought_up_to_date(&self, mut pending: PendingSession) -> Result<PendingSession> {
        if pending.state.is_discarded {
            return Err(Error::Usage(format!(
                "run {} was discarded. `dualloop diff ID` still shows a packet's work.",
                pending.state.run
            )));
        }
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
                pending.freeze(&self.repo, source, plan);
            } else {
                replaced = Some(path.to_owned());
            }
        }
        self.reconcile(&mut pending)?;
        if let Some(path) = replaced {
            self.refuse_unplanned_merge(&pending.state, &path)?;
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
