//! Opens a session, and refuses before anything starts if it cannot work.

use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::id::{ObjectId, PacketId};
use dualloop_core::base::scope::Scope;
use dualloop_core::config::Settings;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Flags, Origin, Target};
use dualloop_core::run::kind::RunKind;
use dualloop_core::run::state::State;
use dualloop_core::text::quoted;
use dualloop_gates::build::scripts;
use jiff::Timestamp;

use super::{Observer, RunInput, RunRequest, Supervisor, policy};
use crate::checks::have_worked;
use crate::features::tidy;
use crate::git::Repo;
use crate::runs::reconcile::{self, MergeLookup};
use crate::store::journal::Entry;
use crate::sys::error::{Error, Result};

/// A session that has not begun: the run's state, and its first events, which are not yet in the
/// journal.
pub(super) struct PendingSession {
    pub(super) origin: Origin,
    pub(super) state: State,
    pub(super) events: Vec<Entry>,
}

impl PendingSession {
    pub(super) fn new((origin, state): (Origin, State)) -> Self {
        Self { origin, state, events: Vec::new() }
    }

    pub(super) fn record(&mut self, event: Event) {
        let at = Timestamp::now();
        self.state.apply(at, &event);
        self.events.push((at, event));
    }

    /// Pairs it with `given`, and with the last session's flags where that leaves them open.
    fn with_flags(self, given: Flags) -> (Self, Flags) {
        let flags = given.or(&self.state.session.flags);
        (self, flags)
    }

    pub(super) fn freeze(&mut self, repo: &Repo, source: Option<String>, plan: Plan) {
        if (&source, &plan) != (&self.state.source, &self.state.plan) {
            let edits =
                self.state.edits_in(&plan, &reconcile::finished_items(repo, &self.state), false);
            if !edits.is_empty() {
                self.record(Event::TasksEdited { edits });
            }
            self.record(Event::PlanFrozen { source, plan });
        }
    }
}

impl Supervisor {
    /// Checks in advance for problems that would stop any plan, so that no planner is paid in vain.
    pub fn validate(&self, flags: &Flags) -> Result<()> {
        let packet = Packet::new(PacketId::for_task("any", ""), "Any task", Scope::default());
        let packet = Packet { criteria: vec!["Any criterion".into()], ..packet };
        let plan = Plan { packets: vec![packet], ..Plan::default() };
        let PendingSession { state, .. } =
            self.for_plan(RunKind::Plan, self.head_if_idle()?, None, plan)?;
        policy::from_settings(&state, flags, &self.settings, &self.repo)?;
        self.validate_pull_request(flags, &state.target, &state.branch.base)?;
        self.repo.require_commits_on(&state.branch.base)
    }

    pub(super) fn open(
        &mut self,
        request: RunRequest,
        observer: &mut dyn Observer,
    ) -> Result<PendingSession> {
        let (mut time_spent, mut permissions) = (Duration::ZERO, None);
        let is_review = matches!(request.subject, RunInput::Review(_) | RunInput::Discard(_));
        let is_follow = matches!(request.subject, RunInput::Follow { .. });
        let (mut pending, flags) = match request.subject {
            RunInput::Planned { source, plan, effort } => {
                let mut pending =
                    self.for_plan(RunKind::Plan, self.head_if_idle()?, Some(source), plan)?;
                pending.record(Event::Planned { calls: effort.calls });
                time_spent = effort.time;
                (pending, request.flags)
            }
            RunInput::Plan { source, plan } => {
                (self.for_plan(RunKind::Plan, self.head_if_idle()?, source, plan)?, request.flags)
            }
            RunInput::OnBranch { branch, plan } => {
                let gone = || Error::Repository(format!("the branch {branch} is gone."));
                let head = self.repo.branch(&branch)?.ok_or_else(gone)?.id;
                let start = (Target::Branch(branch), head);
                (self.for_plan(RunKind::Plan, start, None, plan)?, request.flags)
            }
            RunInput::Resume(run) => self.for_resume(run.as_ref())?.with_flags(request.flags),
            RunInput::Added => self.for_oldest_addition()?.with_flags(request.flags),
            RunInput::Review(run) => {
                self.brought_up_to_date(self.load(&run)?)?.with_flags(request.flags)
            }
            RunInput::Discard(run) => {
                // A merge that has begun is finished first.
                self.recover(observer)?;
                let mut pending = self.load(&run)?;
                let merged = reconcile::since_base(&self.repo, &pending.state)?;
                merged.into_iter().chain([Event::Discarded]).for_each(|it| pending.record(it));
                (pending, Flags::default())
            }
            RunInput::Follow { run, news } => {
                let mut pending = self.load(&run)?;
                news.into_iter().for_each(|event| pending.record(event));
                self.brought_up_to_date(pending)?.with_flags(request.flags)
            }
            RunInput::Task(task) => {
                permissions = Some(task.permissions.clone());
                (self.for_task(*task)?, request.flags)
            }
            RunInput::Replay { packet, base, replay } => {
                return self.for_replay(*packet, base, replay, request.flags);
            }
            RunInput::Query(query) => {
                let (target, head) = self.repo.head()?;
                let mut pending =
                    PendingSession::new(self.new_run(RunKind::Query, target, head)?);
                pending.record(Event::Consulted { queries: vec![query] });
                (pending, request.flags)
            }
        };
        let head = match &pending.state.target {
            Target::Branch(name) => self.repo.branch(name)?.map(|branch| branch.id),
            Target::DetachedHead => Some(self.repo.head()?.1),
        };
        let head = head.unwrap_or_else(|| pending.state.branch.base.clone());
        let mut policy = match is_review {
            true => policy::for_review(&pending.state, &flags, &self.settings)?,
            false => policy::from_settings(&pending.state, &flags, &self.settings, &self.repo)?,
        };
        if is_follow {
            policy::adapt_to_follow(&mut policy, &pending.state, &self.settings);
        }
        if let Some(permissions) = permissions {
            policy::adapt_to_task(&mut policy, permissions, &pending.state);
        }
        if have_worked(&self.layout, &self.settings) {
            policy::adapt_to_known_settings(&mut policy, &pending.state, &flags);
        }
        policy.deadline = policy.deadline.map(|end| end.checked_sub(time_spent).unwrap_or(end));
        self.repo.require_checkout_of(&head)?;
        if pending.state.rules.lands && !pending.state.is_discarded {
            self.repo.require_commits_on(&head)?;
            let packets = &pending.state.plan.packets;
            refuse_checks_of_users_checkout(&self.repo, &self.settings, packets, &head)?;
            if !is_review
                && let Some(notice) =
                    self.validate_pull_request(&flags, &pending.state.target, &head)?
            {
                pending.record(Event::Noticed { notice });
            }
        }
        self.find_hidden_checks(&mut pending, &head)?;
        pending.record(Event::SessionOpened { policy: Box::new(policy), flags });

        let latest = self.journal.latest()?;
        if latest.is_some_and(|latest| latest.origin.run != pending.state.run) {
            self.recover(observer)?;
            // What cannot expire now is tried again by the next run.
            let _ = tidy::expire(&self.repo, &self.layout, &self.journal, &pending.state.run);
        }
        Ok(pending)
    }

    /// Records what the user has changed since the last session: in the target, in the run's branch
    /// and in the plan.
    pub(super) fn reconcile(&self, pending: &mut PendingSession) -> Result<()> {
        let (repo, state) = (&self.repo, &pending.state);
        // Each execution of a skill is new work, however much it resembles one that was merged.
        if !state.rules.has_plan {
            return Ok(());
        }
        if state.branch.has_work() && repo.is_being_rebased(&state.branch.name) {
            let branch = &state.branch.name;
            return Err(Error::Repository(format!(
                "a rebase of {branch} is under way. Finish or abort it first."
            )));
        }
        let head = reconcile::head_of(repo, state)?;
        let found = MergeLookup::of_all(state).ask_with_journal(repo, &head, &self.journal)?;
        found.into_iter().for_each(|event| pending.record(event));
        let edits = reconcile::users_edits(repo, &pending.state, &head)?;
        edits.into_iter().for_each(|event| pending.record(event));
        if let Some(event) = reconcile::out_of_plan(repo, &pending.state)? {
            pending.record(event);
        }
        Ok(())
    }

    fn find_hidden_checks(&self, pending: &mut PendingSession, head: &ObjectId) -> Result<()> {
        let State { plan, source, .. } = &pending.state;
        let file = Utf8PathBuf::from(source.as_deref().unwrap_or_default());
        let has_any = plan.packets.iter().any(|packet| !packet.hidden_checks.is_empty());
        if has_any && plan.hidden_checks.is_empty() && pending.state.is_unfinished() {
            return Err(Error::Settings(format!(
                "hidden checks are kept only in the plan's file, and this run's is gone ({file}). \
                 Put it back, or give it to `dualloop run` from where it is now."
            )));
        }
        if let Ok(path) = file.strip_prefix(self.repo.root())
            && has_any
            && self.repo.has(&format!("{head}:{path}"))?
        {
            let notice = format!(
                "{path} is committed, so every worker can read its hidden checks. Keep such a plan \
                 outside the repository."
            );
            pending.record(Event::Noticed { notice });
        }
        Ok(())
    }
}

/// Refuses a check that names the user's checkout by its absolute path, since it would pass any
/// work.
pub(crate) fn refuse_checks_of_users_checkout(
    repo: &Repo,
    settings: &Settings,
    packets: &[Packet],
    head: &ObjectId,
) -> Result<()> {
    let project = &settings.project;
    let of_packets = packets.iter().flat_map(|packet| &packet.checks);
    for command in
        project.checks.iter().chain(&project.merge_checks).chain(&project.lint).chain(of_packets)
    {
        for path in scripts::paths_below(command, repo.root().as_str()) {
            if repo.root().join(&path).is_dir() && repo.has(&format!("{head}:{path}"))? {
                return Err(Error::Settings(format!(
                    "the check {} names your checkout, so it would not test the work. Use a \
                         path from the repository's root, where checks start.",
                    quoted(command)
                )));
            }
        }
    }
    Ok(())
}
