//! Takes work into a session that has begun: from `add`, and from the plan's file.

use std::time::{Duration, SystemTime};

use camino::Utf8Path;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Request, Target, TaskEdit};
use dualloop_core::run::state::{Phase, State};
use dualloop_core::text::{code, list_some};

use super::open::{PendingSession, refuse_checks_of_users_checkout};
use super::{EventLoop, Supervisor, policy};
use crate::runs::reconcile;
use crate::store::inbox::Inbox;
use crate::store::input;
use crate::store::project::Project;
use crate::sys::error::{Error, Result};
use crate::sys::failpoint;

/// How long a changed plan must stay the same before it is acted on. It may be half-written.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// What the session has seen of the plan's file.
pub(super) struct PlanWatch {
    stamp: Option<(SystemTime, u64)>,
    /// The plan and its list's ticked ids, while one of its edits waits for a worker to end.
    pending: Option<(Plan, Vec<String>)>,
}

impl PlanWatch {
    pub(super) fn of(state: &State) -> Self {
        Self { stamp: stamp(state), pending: None }
    }
}

fn stamp(state: &State) -> Option<(SystemTime, u64)> {
    let file = std::fs::metadata(state.source.as_ref()?).ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl Supervisor {
    /// Chooses the run for the oldest addition in the inbox, and puts the addition into it.
    pub(super) fn for_oldest_addition(&self) -> Result<PendingSession> {
        let (sent, mut addition) =
            Inbox::new(&self.layout).additions().next().ok_or(Error::Cancelled)?;
        // A supervisor may have been killed between journalling it and removing it.
        addition.run = self.journal.run_that_took(&sent.id())?.or(addition.run);
        let mut pending = self.for_addition(&addition)?;
        if !pending.state.has_taken(&sent.id()) {
            if let Some(reason) = pending.state.refusal_to_add(&addition.packets) {
                return Err(Error::Usage(reason));
            }
            let (packets, base) = (addition.packets, &pending.state.branch.base);
            refuse_checks_of_users_checkout(&self.repo, &self.settings, &packets, base)?;
            pending.record(Event::Added { id: sent.id(), packets });
        }
        Ok(pending)
    }
}

impl EventLoop<'_> {
    fn takes_work(&self) -> bool {
        let State { rules, session, .. } = &self.state;
        rules.has_plan && !rules.is_scheduled && session.may_call_agents()
    }

    pub(super) fn take_additions(&mut self) -> Result<()> {
        for (sent, addition) in self.inbox.additions() {
            // After a crash, an earlier run may have it.
            if !self.state.has_taken(&sent.id())
                && self.journal.run_that_took(&sent.id())?.is_none()
            {
                if !self.takes_work() || !addition.is_for(&self.state) {
                    continue;
                }
                if let Err(error) = self.admit(&addition.packets) {
                    sent.refuse(&error.to_string())?;
                    continue;
                }
                self.record(Event::Added { id: sent.id(), packets: addition.packets });
                self.save()?;
                failpoint::pass("addition-journalled");
            }
            sent.remove()?;
        }
        Ok(())
    }

    /// Fails if these packets cannot join the run, and otherwise prepares the session for them.
    fn admit(&mut self, packets: &[Packet]) -> Result<()> {
        match self.state.refusal_to_add(packets) {
            Some(reason) => Err(Error::Usage(reason)),
            None => self.prepare_for(packets),
        }
    }

    fn prepare_for(&mut self, packets: &[Packet]) -> Result<()> {
        let Project { repo, settings, .. } = &*self.shared.project;
        if let Some(Packet { id, .. }) = packets.iter().find(|it| !it.hidden_checks.is_empty()) {
            return Err(Error::Usage(format!(
                "`{id}` has hidden checks, which are read only when `run` or `resume` begins."
            )));
        }
        refuse_checks_of_users_checkout(repo, settings, packets, &self.state.branch.base)?;
        let found = policy::for_new_packets(&self.state.session.policy, packets, settings, repo)?;
        found.into_iter().for_each(|event| self.record(event));
        Ok(())
    }

    /// Takes up the items that were added to the plan's file, and the tasks that were reworded.
    pub(super) fn watch_plan(&mut self) {
        if !self.takes_work() || self.state.queue.merging().is_some() {
            return;
        }
        if let Err(error) = self.read_plan().and_then(|()| self.apply_plan()) {
            let notice = format!("The changes to the plan were not taken up: {error}");
            self.record(Event::Noticed { notice });
        }
    }

    fn read_plan(&mut self) -> Result<()> {
        let (state, repo, now) = (&self.state, &self.shared.project.repo, stamp(&self.state));
        let has_changed = std::mem::replace(&mut self.plan_watch.stamp, now) != now;
        let Some(path) = state.source.as_deref().filter(|_| has_changed && now.is_some()) else {
            return Ok(());
        };
        // Neither a worker's edit nor another branch's version is the user's word for this run.
        if let Some(file) = &self.shared.run.plan_file
            && (state.worklist.planned().any(|it| it.is_merged() && it.changed.contains(file))
                || repo.current_branch()?.map_or(Target::DetachedHead, Target::Branch)
                    != state.target)
        {
            return Ok(());
        }
        let read = input::plan(Utf8Path::new(path)).map(|parsed| parsed.value);
        let is_known = |packet: &Packet| state.worklist.find_same_task(packet).is_some();
        self.plan_watch.pending = None;
        let is_same = |plan: &Plan| {
            plan.packets.len() == state.plan.packets.len() && plan.packets.iter().all(is_known)
        };
        if read.as_ref().is_ok_and(is_same) {
            return Ok(());
        }
        std::thread::sleep(SETTLING_TIME);
        if stamp(state) == now {
            self.plan_watch.pending = Some((read?, reconcile::finished_items(repo, state)));
        }
        Ok(())
    }

    fn apply_plan(&mut self) -> Result<()> {
        let Some((plan, ticked)) = self.plan_watch.pending.take() else { return Ok(()) };
        let worklist = &self.state.worklist;
        let is_in_slot = |edit: &TaskEdit| {
            matches!(worklist[edit.packet].phase, Phase::Working | Phase::Verifying)
        };
        let all = self.state.edits_in(&plan, &ticked, true);
        let is_new = |it: &&Packet| {
            worklist.find(it.id.as_str()).is_none() && all.iter().all(|edit| edit.new.id != it.id)
        };
        let packets: Vec<_> = plan.packets.iter().filter(is_new).cloned().collect();
        let gone = self.state.left_out_of(&plan, &ticked).into_iter();
        let gone = gone.filter_map(|it| worklist.find(it.id.as_str())).filter(|it| {
            all.iter().all(|edit| edit.packet != it.number)
                && self.state.accepts(it.number, &Request::Drop)
        });
        let gone = list_some(gone.map(|it| code(it.packet.id.as_str())), 5);
        let (later, edits): (Vec<_>, Vec<_>) = all.into_iter().partition(is_in_slot);
        self.plan_watch.pending = (!later.is_empty()).then_some((plan, ticked));
        if !gone.is_empty() {
            let notice = format!(
                "The plan no longer has {gone}. To take work out of a running run, use `dualloop drop`."
            );
            self.record(Event::Noticed { notice });
        }
        if !edits.is_empty() {
            self.prepare_for(&Vec::from_iter(edits.iter().map(|edit| edit.new.clone())))?;
            self.record(Event::TasksEdited { edits });
        }
        if !packets.is_empty() {
            self.admit(&packets)?;
            self.record(Event::PlanExtended { packets });
        }
        Ok(())
    }
}
