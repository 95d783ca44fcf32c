//! Opens a session, and refuses before anything starts if it cannot work.

use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::id::{ObjectId, PacketId};
use dualloop_core::base::scope::Scope;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Flags, Origin, Target};
use dualloop_core::run::state::State;
use dualloop_core::text::quoted;
use dualloop_gates::build::scripts;
use jiff::Timestamp;

use super::{Observer, Order, Site, Subject, policy};
use crate::features::tidy;
use crate::runs::reconcile::{self, Inquiry};
use crate::store::journal::Entry;
use crate::sys::error::{Error, Result};

/// A run's state, with the opening events that are not yet in the journal.
pub(super) struct Opening {
    pub(super) origin: Origin,
    pub(super) state: State,
    pub(super) events: Vec<Entry>,
}

impl Opening {
    pub(super) fn new((origin, state): (Origin, State)) -> Self {
        Self { origin, state, events: Vec::new() }
    }

    pub(super) fn record(&mut self, event: Event) {
        let at = Timestamp::now();
        self.state.apply(at, &event);
        self.events.push((at, event));
    }

    pub(super) fn freeze(&mut self, source: Option<String>, plan: Plan) {
        if (&source, &plan) != (&self.state.source, &self.state.plan) {
            self.record(Event::PlanFrozen { source, plan });
        }
    }
}

impl Site {
    /// Refuses now what would refuse any plan, so that no planner is paid in vain.
    pub fn vet(&self, flags: &Flags) -> Result<()> {
        let packet = Packet::new(PacketId::for_task("any", ""), "Any task", Scope::default());
        let packet = Packet { criteria: vec!["Any criterion".into()], ..packet };
        let plan = Plan { packets: vec![packet], ..Plan::default() };
        let Opening { state, .. } = self.for_plan(self.settled_head()?, None, plan)?;
        policy::draw_up(&state, flags, &self.settings, &self.repo)?;
        self.vet_pull_request(flags, &state.target, &state.branch.base)?;
        self.repo.require_commits_on(&state.branch.base)
    }

    pub(super) fn open(&mut self, order: Order, observer: &mut dyn Observer) -> Result<Opening> {
        let (mut time_spent, mut terms) = (Duration::ZERO, None);
        let (mut opening, flags) = match order.subject {
            Subject::Planned { source, plan, effort } => {
                let mut opening = self.for_plan(self.settled_head()?, Some(source), plan)?;
                opening.record(Event::Planned { calls: effort.calls });
                time_spent = effort.time;
                (opening, order.flags)
            }
            Subject::Plan { source, plan } => {
                (self.for_plan(self.settled_head()?, source, plan)?, order.flags)
            }
            Subject::Resume => {
                let opening = self.for_resume()?;
                let flags = order.flags.or(&opening.state.session.flags);
                (opening, flags)
            }
            Subject::Task(task) => {
                terms = Some(task.terms.clone());
                (self.for_task(*task)?, order.flags)
            }
            Subject::Replay { packet, base, replay } => {
                return self.for_replay(*packet, base, replay, order.flags);
            }
            Subject::Errand(errand) => {
                let (target, head) = self.repo.head()?;
                let mut opening = Opening::new(self.new_run(target, head)?);
                opening.record(Event::Consulted { errands: vec![errand] });
                (opening, order.flags)
            }
        };
        let head = match &opening.state.target {
            Target::Branch(name) => self.repo.branch(name)?.map(|branch| branch.id),
            Target::DetachedHead => Some(self.repo.head()?.1),
        };
        let head = head.unwrap_or_else(|| opening.state.branch.base.clone());
        let mut policy = policy::draw_up(&opening.state, &flags, &self.settings, &self.repo)?;
        if let Some(terms) = terms {
            policy::fit_to_task(&mut policy, terms, &opening.state);
        }
        policy.deadline = policy.deadline.map(|end| end.checked_sub(time_spent).unwrap_or(end));
        self.repo.require_checkout_of(&head)?;
        if !opening.state.is_errand() {
            self.repo.require_commits_on(&head)?;
            self.refuse_checks_of_users_checkout(&opening.state, &head)?;
            if let Some(notice) = self.vet_pull_request(&flags, &opening.state.target, &head)? {
                opening.record(Event::Noticed { notice });
            }
        }
        self.find_hidden_checks(&mut opening, &head)?;
        opening.record(Event::SessionOpened { policy: Box::new(policy), flags });

        let latest = self.journal.latest()?;
        if latest.is_some_and(|latest| latest.origin.run != opening.state.run) {
            self.settle(observer)?;
            // What cannot expire now is tried again by the next run.
            let _ = tidy::expire(&self.repo, &self.layout, &self.journal, &opening.state.run);
        }
        Ok(opening)
    }

    /// Takes in what the user has done since the last session: to the target, to the run's branch
    /// and to the plan.
    pub(super) fn reconcile(&self, opening: &mut Opening) -> Result<()> {
        let (repo, state) = (&self.repo, &opening.state);
        // However alike two executions of a skill are, neither is the other done.
        if state.is_errand() || state.follows_a_skill() {
            return Ok(());
        }
        if state.branch.has_work() && repo.is_being_rebased(&state.branch.name) {
            let branch = &state.branch.name;
            return Err(Error::SetUp(format!(
                "a rebase of {branch} is under way. Finish or abort it first."
            )));
        }
        let head = reconcile::head_of(repo, state)?;
        let found = Inquiry::of_all(state).ask_with(repo, &head, &self.journal)?;
        found.into_iter().for_each(|event| opening.record(event));
        let edits = reconcile::users_edits(repo, &opening.state, &head)?;
        edits.into_iter().for_each(|event| opening.record(event));
        if let Some(event) = reconcile::out_of_plan(repo, &opening.state)? {
            opening.record(event);
        }
        Ok(())
    }

    /// A check that reaches the user's files by their absolute path would pass any work.
    fn refuse_checks_of_users_checkout(&self, state: &State, head: &ObjectId) -> Result<()> {
        let project = &self.settings.project;
        let of_packets = state.plan.packets.iter().flat_map(|packet| &packet.checks);
        for command in project.checks.iter().chain(&project.lint).chain(of_packets) {
            for path in scripts::paths_below(command, self.repo.root().as_str()) {
                if self.repo.root().join(&path).is_dir()
                    && self.repo.has(&format!("{head}:{path}"))?
                {
                    return Err(Error::SetUp(format!(
                        "the check {} names your checkout, so it would not test the work. Use a \
                         path from the repository's root, where checks start.",
                        quoted(command)
                    )));
                }
            }
        }
        Ok(())
    }

    fn find_hidden_checks(&self, opening: &mut Opening, head: &ObjectId) -> Result<()> {
        let State { plan, source, .. } = &opening.state;
        let file = Utf8PathBuf::from(source.as_deref().unwrap_or_default());
        let has_any = plan.packets.iter().any(|packet| !packet.hidden_checks.is_empty());
        if has_any && plan.hidden_checks.is_empty() && opening.state.is_unfinished() {
            return Err(Error::SetUp(format!(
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
            opening.record(Event::Noticed { notice });
        }
        Ok(())
    }
}
