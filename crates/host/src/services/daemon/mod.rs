//! The daemon: it reads the clock, asks the core which tasks are due, and starts `task run` for
//! them.
//!
//! All of its state is in `tasks.db` and in locks, so any number of daemons may run, and any may be
//! killed.

mod follow;
mod presence;
mod process;
pub mod service;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{mem, thread};

use dualloop_core::base::id::PacketId;
use dualloop_core::task::{Backoff, Execution, Missed, ScheduleInputs, Timetable};
use dualloop_core::view::notification;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::follow::Follower;
pub use self::presence::is_present;
use self::process::{ExecutionLock, TaskProcess};
use self::watch::SettingsWatch;
use super::tasks::TaskHistory;
use crate::features::{notify, records};
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::{Doing, Result};
use crate::sys::failpoint;
use crate::sys::process::Peer;

/// How often the clock is read. A timer would miss the time that a machine sleeps or a clock jumps.
const TICK_INTERVAL: Duration = Duration::from_secs(2);
/// How soon a signal or the end of a child is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub enum DaemonEvent {
    /// A task's next firing time. It is sent whenever that changes.
    Due(PacketId, Timestamp),
    Fired(PacketId, Timestamp),
    Ended(PacketId, Execution),
    Missed(PacketId, Missed),
    Failing(PacketId, Backoff),
    /// What `follow` has printed.
    Followed(String),
    NothingScheduled,
    SettingsChanged,
    SettingsRefused(String),
    /// An error that does not stop the daemon. It is reported once for as long as it lasts.
    Trouble(String),
}

struct Daemon<'a> {
    repo: Repo,
    layout: Layout,
    history: TaskHistory,
    processes: BTreeMap<PacketId, TaskProcess>,
    announced: BTreeMap<PacketId, Timestamp>,
    follower: Follower,
    /// The errors of the latest tick.
    errors: BTreeSet<String>,
    emit: &'a mut dyn FnMut(DaemonEvent),
}

/// Runs the checkout's schedules until `stop` is set, and then stops its executions gracefully.
pub fn run(repo: Repo, stop: &AtomicBool, emit: &mut dyn FnMut(DaemonEvent)) -> Result<()> {
    let mut watch = SettingsWatch::begin(repo.root())?;
    let layout = Layout::new(&repo)?;
    let history = TaskHistory::open(&layout)?;
    let lock = presence::announce(&layout)?;
    let (processes, announced, follower, errors) = Default::default();
    let mut daemon = Daemon { repo, layout, history, processes, announced, follower, errors, emit };
    daemon.sync_schedules(&watch)?;
    let mut last_tick: Option<Instant> = None;
    while !stop.load(Ordering::SeqCst) {
        presence::require_checkout(&lock, &daemon.layout)?;
        if daemon.reap() || last_tick.is_none_or(|last| last.elapsed() >= TICK_INTERVAL) {
            daemon.tick(&mut watch);
            last_tick = Some(Instant::now());
        }
        thread::sleep(POLL_INTERVAL);
    }
    daemon.processes.values_mut().for_each(|process| process.peer.ask_to_stop());
    daemon.follower.process.iter_mut().for_each(Peer::ask_to_stop);
    while !daemon.processes.is_empty() {
        thread::sleep(POLL_INTERVAL);
        daemon.reap();
    }
    Ok(())
}

impl Daemon<'_> {
    fn tick(&mut self, watch: &mut SettingsWatch) {
        let mut results = Vec::new();
        if let Some(event) = watch.poll(self.repo.root()) {
            let has_changed = matches!(event, DaemonEvent::SettingsChanged);
            (self.emit)(event);
            results.extend(has_changed.then(|| self.sync_schedules(watch)));
        }
        results.extend(
            watch.timetables().map(|(name, times)| self.advance_schedule(name, &times, watch)),
        );
        let followed = self.follower.tick(&self.layout, &watch.settings);
        results.push(
            followed.map(|it| it.map(DaemonEvent::Followed).into_iter().for_each(&mut *self.emit)),
        );
        let errors = results.into_iter().filter_map(Result::err).map(|e| e.to_string()).collect();
        let before = mem::replace(&mut self.errors, errors);
        self.errors
            .difference(&before)
            .for_each(|new| (self.emit)(DaemonEvent::Trouble(new.clone())));
    }

    fn sync_schedules(&mut self, watch: &SettingsWatch) -> Result<()> {
        let scheduled: BTreeSet<_> = watch.timetables().map(|(name, _)| name.as_str()).collect();
        if scheduled.is_empty() && watch.settings.follow.every.is_none() {
            (self.emit)(DaemonEvent::NothingScheduled);
        }
        self.history.retire_all_but(|name| scheduled.contains(name))
    }

    fn advance_schedule(
        &mut self,
        name: &PacketId,
        timetable: &Timetable,
        watch: &SettingsWatch,
    ) -> Result<()> {
        let instance = Layout::for_task(&self.repo, name)?;
        let (mut execution_lock, mut last_execution) = (None, 0);
        let step = self.history.advance(name, |cursor| {
            // Try the lock within the transaction, and release it there unless the task fires, so
            // that no other daemon mistakes it for a running execution.
            let acquired = ExecutionLock::try_take(&instance)?;
            let is_running = acquired.is_none() || lock::supervisor(&instance).is_some();
            last_execution = self.history.last_execution(name)?;
            let inputs = ScheduleInputs {
                now: Timestamp::now(),
                machine_zone: TimeZone::system(),
                is_running,
                last_execution,
                backoff: self.history.backoff(name)?,
            };
            let step = timetable.step(cursor, &inputs);
            execution_lock = step.fire.zip(acquired);
            Ok(step)
        })?;
        for missed in step.missed {
            (self.emit)(DaemonEvent::Missed(name.clone(), missed));
        }
        if let Some((due, execution_lock)) = execution_lock {
            failpoint::pass("firing-claimed");
            let process = execution_lock.start(
                name,
                self.repo.root(),
                &instance,
                &watch.snapshot,
                last_execution,
            )?;
            failpoint::pass("firing-started");
            self.processes.insert(name.clone(), process);
            (self.emit)(DaemonEvent::Fired(name.clone(), due));
        }
        if let Some(next) = step.next
            && self.announced.insert(name.clone(), next) != Some(next)
        {
            (self.emit)(DaemonEvent::Due(name.clone(), next));
        }
        step.alarm.map_or(Ok(()), |backoff| self.raise_alarm(name, backoff, watch))
    }

    fn raise_alarm(
        &mut self,
        name: &PacketId,
        backoff: Backoff,
        watch: &SettingsWatch,
    ) -> Result<()> {
        (self.emit)(DaemonEvent::Failing(name.clone(), backoff));
        let advice = backoff.advice(name, &TimeZone::system());
        let Backoff { failures, until, .. } = backoff;
        let news = notification::NotificationEvent::TaskFailing {
            failures,
            until,
            advice: advice.clone(),
        };
        let about = (None, Some(name.clone()));
        if let Some(warning) = notify::send(&watch.settings, self.repo.root(), about, news) {
            (self.emit)(DaemonEvent::Trouble(warning));
        }
        records::add_to_agenda(&self.layout, &format!("Task {name}: backing off\n\n{advice}\n"))
    }

    /// Collects and reports the executions that have ended. Returns whether there were any.
    fn reap(&mut self) -> bool {
        let has_ended =
            |_: &_, process: &mut TaskProcess| !matches!(process.peer.ended(), Ok(None));
        let ended: Vec<_> = self.processes.extract_if(.., has_ended).collect();
        let any = !ended.is_empty();
        for (name, mut process) in ended {
            match self.execution_of(&name, &mut process) {
                Ok(Some(execution)) => (self.emit)(DaemonEvent::Ended(name, execution)),
                Ok(None) => {}
                Err(error) => (self.emit)(DaemonEvent::Trouble(error.to_string())),
            }
        }
        any
    }

    /// Returns the record of an ended process's execution. With `None`, the next tick records the
    /// firing as missed.
    fn execution_of(
        &self,
        name: &PacketId,
        process: &mut TaskProcess,
    ) -> Result<Option<Execution>> {
        if self.history.last_execution(name)? > process.previous_execution {
            return self.history.latest(name, |_| true);
        }
        let status = process.peer.ended().doing("wait for", name)?;
        let failed = status.filter(|status| status.code().is_some_and(|code| code != 0));
        let failure = failed.map(|status| process.failure(status));
        failure.iter().try_for_each(|failure| self.history.add(name, failure))?;
        Ok(failure)
    }
}
