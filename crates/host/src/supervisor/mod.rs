//! The outer loop: collects events, decides, journals, and starts the effects that the state calls
//! for.
//!
//! One thread owns the state and the journal. No effect starts before the events that call for it
//! are on the disk.

mod additions;
mod choose;
mod effects;
mod github;
mod instance;
mod open;
mod policy;
mod request;
mod shared;
mod stopwatch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Lane, has_nothing_to_land, is_paused, wanted};
use dualloop_core::run::event::{Event, Halt};
use dualloop_core::run::state::State;
use jiff::Timestamp;

use self::additions::PlanWatch;
use self::effects::Effects;
pub use self::instance::Supervisor;
pub(crate) use self::open::refuse_checks_of_users_checkout;
pub use self::request::{PlanningCost, RunInput, RunRequest, TaskRequest};
use self::shared::Shared;
use self::stopwatch::Stopwatch;
use crate::features::actions::ActionRecorder;
use crate::features::lessons;
use crate::features::notify::Notifier;
use crate::features::records::Records;
use crate::remote::Fleet;
use crate::store::activity::{Activities, StatusWriter};
use crate::store::inbox::Inbox;
use crate::store::journal::{Entry, Journal};
use crate::store::lock::{RepoGone, SupervisorLock};
use crate::sys::error::{Error, Result};
use crate::sys::{disk, failpoint};

/// How soon a request, a signal or the end of a pause is noticed.
const TICK: Duration = Duration::from_millis(100);
/// How soon a full disk is noticed when nothing has failed on it yet.
const DISK_INTERVAL: Duration = Duration::from_secs(1);

/// Shows a session to the user.
pub trait Observer {
    /// Called for each event, after it has been applied to `state`.
    fn event(&mut self, state: &State, event: &Event);
    /// Called several times a second.
    fn tick(&mut self, state: &State, activities: &Activities);
}

struct EventLoop<'a> {
    state: State,
    journal: &'a mut Journal,
    lock: &'a SupervisorLock,
    unsaved: Vec<Entry>,
    shared: Arc<Shared>,
    effects: Effects,
    inbox: Inbox,
    plan_watch: PlanWatch,
    recorder: ActionRecorder,
    notifier: Notifier,
    records: Records,
    status_writer: StatusWriter,
    stopwatch: Stopwatch,
    disks_checked: Option<Instant>,
    signalled: &'a AtomicBool,
    observer: &'a mut dyn Observer,
}

impl EventLoop<'_> {
    fn run(mut self) -> Result<State> {
        // A plan that was saved there must not count as the user's uncommitted work.
        if self.shared.project.layout.public().exists() {
            crate::store::public::write_gitignore(&self.shared.project.layout)?;
        }
        self.record_lessons(None);
        let result = self.run_until_idle();
        // Cancel all effects: after a failure to journal, nothing may run that the journal does not
        // know of. If the repository has only moved, the next session adopts the workers instead.
        if self.lock.repo_gone() != Some(RepoGone::Moved) {
            self.effects.abandon();
        }
        self.require_repository().and(result)?;
        self.notifier
            .finish()
            .into_iter()
            .for_each(|notice| self.record(Event::Noticed { notice }));
        failpoint::pass("closing");
        self.deliver_to_github()?;
        let session = self
            .stopwatch
            .stop(self.shared.run.reporter.take_runs(), &self.shared.project.settings.project);
        self.record(Event::Timed { session });
        self.record(Event::SessionClosed { outcome: self.state.outcome() });
        self.save()?;
        if !self.state.is_unfinished() {
            self.journal.mark_finished(&self.state.run)?;
        }
        self.records.close(&self.shared.project.layout, self.journal, &self.state)?;
        Ok(self.state)
    }

    fn run_until_idle(&mut self) -> Result<()> {
        loop {
            let was_notifying = self.notifier.is_busy();
            self.read_inbox()?;
            self.watch_plan();
            self.watch_disks();
            self.watch_nodes();
            let now = Timestamp::now();
            while let Some(decision) = decide(&self.state, now) {
                self.record(decision);
            }
            self.save()?;
            self.enforce_time_limit();
            self.shared.checks.config.move_base(&self.state.branch.base);
            let wanted = wanted(&self.state, now, self.effects.is_taken(Lane::Queue));
            self.effects.reconcile(&self.state, wanted);
            self.stopwatch.lap(&self.state, self.effects.are_idle());
            // Keep going while `notify` runs: an answer often arrives before the command has ended.
            let is_notifying = was_notifying || self.notifier.is_busy();
            if self.effects.are_idle() && !is_paused(&self.state, now) && !is_notifying {
                return Ok(());
            }
            self.records.refresh(&self.shared.project.layout, self.journal, &self.state)?;
            let activities = self.shared.run.reporter.activities();
            self.observer.tick(&self.state, &activities);
            self.status_writer
                .write_if_due(&self.shared.project.layout, activities.live_status(&self.state));

            let results = self.effects.collect(TICK);
            // Do this before trusting any result: a check may have failed because the repository is
            // gone.
            self.require_repository()?;
            for notice in self.shared.take_notices() {
                self.record(Event::Noticed { notice });
            }
            for (lane, result) in results {
                match result {
                    _ if matches!(lane, Lane::Candidate(id) if self.state.stack.find(id).is_none()) =>
                        {}
                    Ok(mut events) => {
                        if self.effects.predates_removal(lane, &self.state) {
                            events.retain(|event| !event.rests_on_branch());
                        }
                        events.into_iter().for_each(|event| self.record(event))
                    }
                    Err(Error::Cancelled) if self.is_out_of_time() => {}
                    Err(Error::Cancelled) => self.halt(Halt::Stop),
                    Err(Error::BrokenBase(cause)) => self.halt(Halt::BrokenBase(cause)),
                    Err(error @ Error::Input(_)) => self.halt(Halt::Fault(error.to_string())),
                    Err(error) if error.needs_user() && !self.state.has_started_worker() => {
                        self.halt(Halt::SetUp(error.to_string()))
                    }
                    Err(error) => self.halt(Halt::Fault(error.to_string())),
                }
            }
        }
    }

    fn require_repository(&self) -> Result<()> {
        let Some(repo_gone) = self.lock.repo_gone() else { return Ok(()) };
        let layout = &self.shared.project.layout;
        let remedy = format!(
            "The workers' files are kept in {}. Where the repository is now, go on with \
             `dualloop resume`, or end them with `dualloop stop`.",
            layout.checkouts()
        );
        Err(repo_gone.error(layout, &remedy))
    }

    fn read_inbox(&mut self) -> Result<()> {
        if self.signalled.load(Ordering::Relaxed) || self.inbox.take_stop() {
            self.halt(Halt::Stop);
        }
        self.take_additions()?;
        // A merge that has begun cannot lose a packet any more.
        if self.state.queue.is_merging_branch() {
            return Ok(());
        }
        for (sent, request) in self.inbox.requests(&self.state.run) {
            self.record(request);
            self.save()?;
            failpoint::pass("request-journalled");
            sent.remove()?;
        }
        Ok(())
    }

    fn is_out_of_time(&self) -> bool {
        self.state.session.halt == Some(Halt::MaxTime)
    }

    /// Cancels checks once the time limit has passed, except for work that has passed in its slot.
    fn enforce_time_limit(&self) {
        if self.is_out_of_time() {
            self.shared.checks.config.cancel_slots.cancel();
            if has_nothing_to_land(&self.state) {
                self.shared.checks.config.cancel.cancel();
            }
        }
    }

    fn watch_nodes(&mut self) {
        let nodes = self.shared.fleet.as_deref().map(Fleet::nodes).unwrap_or_default();
        if nodes != self.state.session.nodes {
            self.record(Event::NodesSeen { nodes });
        }
    }

    /// Halts the session if a disk is full. Workers would otherwise go on spending with nowhere to
    /// put their work.
    fn watch_disks(&mut self) {
        let is_recent = self.disks_checked.is_some_and(|seen| seen.elapsed() < DISK_INTERVAL);
        if is_recent || self.state.session.is_cut_short() {
            return;
        }
        self.disks_checked = Some(Instant::now());
        if let Err(full) = disk::require_space(self.shared.project.layout.disks(), "") {
            self.halt(Halt::Fault(full.to_string()));
        }
    }

    fn halt(&mut self, cause: Halt) {
        if !self.state.session.is_cut_short() {
            self.record(Event::Halted { cause });
        } else if self.state.session.halt.as_ref() != Some(&cause)
            && let Halt::Fault(notice) = cause
        {
            self.record(Event::Noticed { notice });
        }
        self.shared.checks.cancel_all();
    }

    fn record(&mut self, event: Event) {
        let (at, should_journal) = (Timestamp::now(), self.state.should_journal(&event));
        self.state.apply(at, &event);
        if should_journal {
            self.observer.event(&self.state, &event);
            self.records.mark_stale();
            self.unsaved.push((at, event));
        }
    }

    fn save(&mut self) -> Result<()> {
        if !self.unsaved.is_empty() {
            if self.unsaved.iter().any(|(_, event)| ActionRecorder::may_accept_work(event)) {
                self.recorder.store(&self.shared.project, &self.state)?;
            }
            failpoint::pass("before-commit");
            self.journal.append(&self.state.run, &self.unsaved)?;
            failpoint::pass("after-commit");
            self.notifier.watch(&self.shared.project, &self.state);
            let saved = std::mem::take(&mut self.unsaved);
            self.record_lessons(Some(&saved));
        }
        Ok(())
    }

    /// Stores lessons and friction. An error becomes a notice, and never fails the run.
    fn record_lessons(&mut self, events: Option<&[Entry]>) {
        match lessons::update_store(&self.shared.project.layout, &self.state, events) {
            Ok(due) => due.into_iter().for_each(|event| self.record(event)),
            Err(error) => {
                let notice = format!("Lessons and friction were not recorded: {error}");
                self.record(Event::Noticed { notice });
            }
        }
    }
}
