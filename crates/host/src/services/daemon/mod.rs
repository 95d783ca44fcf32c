//! The daemon: it looks at the clock, asks the core what is due, and starts `task run` for that.
//!
//! All that it knows is in `tasks.db` and in locks, so any number may run, and any may be killed.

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

pub use self::presence::is_present;
use self::process::{ExecutionKey, TaskProcess};
use self::watch::Watch;
use super::tasks::History;
use crate::features::{notify, records};
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::{Doing, Result};
use crate::sys::failpoint;

/// No timer counts the time that a machine sleeps or a clock jumps, so the clock is read this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// How soon a signal or the end of a child is noticed.
const NAP: Duration = Duration::from_millis(200);

pub enum News {
    /// A task's next firing, whenever that changes.
    Due(PacketId, Timestamp),
    Fired(PacketId, Timestamp),
    Ended(PacketId, Execution),
    Missed(PacketId, Missed),
    Failing(PacketId, Backoff),
    NothingScheduled,
    SettingsChanged,
    SettingsRefused(String),
    /// The daemon goes on, and does not repeat this while it lasts.
    Trouble(String),
}

struct Daemon<'a> {
    repo: Repo,
    layout: Layout,
    history: History,
    processes: BTreeMap<PacketId, TaskProcess>,
    announced: BTreeMap<PacketId, Timestamp>,
    /// Of the latest look.
    troubles: BTreeSet<String>,
    tell: &'a mut dyn FnMut(News),
}

/// Keeps the checkout's schedules until `stop` is set, and then ends its executions in good order.
pub fn run(repo: Repo, stop: &AtomicBool, tell: &mut dyn FnMut(News)) -> Result<()> {
    let mut watch = Watch::begin(repo.root())?;
    let layout = Layout::new(&repo)?;
    let history = History::open(&layout)?;
    let lock = presence::announce(&layout)?;
    let (processes, announced, troubles) = Default::default();
    let mut daemon = Daemon { repo, layout, history, processes, announced, troubles, tell };
    daemon.take_stock(&watch)?;
    let mut looked: Option<Instant> = None;
    while !stop.load(Ordering::SeqCst) {
        presence::require_checkout(&lock, &daemon.layout)?;
        if daemon.reap() || looked.is_none_or(|last| last.elapsed() >= LOOK_INTERVAL) {
            daemon.look(&mut watch);
            looked = Some(Instant::now());
        }
        thread::sleep(NAP);
    }
    daemon.processes.values_mut().for_each(|process| process.peer.ask_to_stop());
    while !daemon.processes.is_empty() {
        thread::sleep(NAP);
        daemon.reap();
    }
    Ok(())
}

impl Daemon<'_> {
    fn look(&mut self, watch: &mut Watch) {
        let mut results = Vec::new();
        if let Some(news) = watch.look(self.repo.root()) {
            let has_changed = matches!(news, News::SettingsChanged);
            (self.tell)(news);
            results.extend(has_changed.then(|| self.take_stock(watch)));
        }
        results.extend(watch.timetables().map(|(name, times)| self.attend(name, &times, watch)));
        let troubles = results.into_iter().filter_map(Result::err).map(|e| e.to_string()).collect();
        let before = mem::replace(&mut self.troubles, troubles);
        self.troubles.difference(&before).for_each(|new| (self.tell)(News::Trouble(new.clone())));
    }

    fn take_stock(&mut self, watch: &Watch) -> Result<()> {
        let scheduled: BTreeSet<_> = watch.timetables().map(|(name, _)| name.as_str()).collect();
        if scheduled.is_empty() {
            (self.tell)(News::NothingScheduled);
        }
        self.history.retire_all_but(|name| scheduled.contains(name))
    }

    fn attend(&mut self, name: &PacketId, timetable: &Timetable, watch: &Watch) -> Result<()> {
        let instance = Layout::for_task(&self.repo, name)?;
        let (mut ticket, mut last_execution) = (None, 0);
        let step = self.history.advance(name, |cursor| {
            // Tried and let go within our turn, so that no other daemon takes it for an execution.
            let free = ExecutionKey::try_take(&instance)?;
            let is_running = free.is_none() || lock::supervisor(&instance).is_some();
            last_execution = self.history.last_execution(name)?;
            let inputs = ScheduleInputs {
                now: Timestamp::now(),
                machine_zone: TimeZone::system(),
                is_running,
                last_execution,
                backoff: self.history.backoff(name)?,
            };
            let step = timetable.step(cursor, &inputs);
            ticket = step.fire.zip(free);
            Ok(step)
        })?;
        for missed in step.missed {
            (self.tell)(News::Missed(name.clone(), missed));
        }
        if let Some((due, ticket)) = ticket {
            failpoint::pass("firing-claimed");
            let process =
                ticket.start(name, self.repo.root(), &instance, &watch.snapshot, last_execution)?;
            failpoint::pass("firing-started");
            self.processes.insert(name.clone(), process);
            (self.tell)(News::Fired(name.clone(), due));
        }
        if let Some(next) = step.next
            && self.announced.insert(name.clone(), next) != Some(next)
        {
            (self.tell)(News::Due(name.clone(), next));
        }
        step.alarm.map_or(Ok(()), |backoff| self.raise_alarm(name, backoff, watch))
    }

    fn raise_alarm(&mut self, name: &PacketId, backoff: Backoff, watch: &Watch) -> Result<()> {
        (self.tell)(News::Failing(name.clone(), backoff));
        let advice = backoff.advice(name, &TimeZone::system());
        let Backoff { failures, until, .. } = backoff;
        let news = notification::News::TaskFailing { failures, until, advice: advice.clone() };
        let about = (None, Some(name.clone()));
        if let Some(warning) = notify::tell(&watch.settings, self.repo.root(), about, news) {
            (self.tell)(News::Trouble(warning));
        }
        records::add_to_agenda(&self.layout, &format!("Task {name}: backing off\n\n{advice}\n"))
    }

    /// Returns whether any execution has ended.
    fn reap(&mut self) -> bool {
        let has_ended =
            |_: &_, process: &mut TaskProcess| !matches!(process.peer.ended(), Ok(None));
        let ended: Vec<_> = self.processes.extract_if(.., has_ended).collect();
        let any = !ended.is_empty();
        for (name, mut process) in ended {
            match self.execution_of(&name, &mut process) {
                Ok(Some(execution)) => (self.tell)(News::Ended(name, execution)),
                Ok(None) => {}
                Err(error) => (self.tell)(News::Trouble(error.to_string())),
            }
        }
        any
    }

    /// With `None`, the next look records the firing as missed.
    fn execution_of(
        &self,
        name: &PacketId,
        process: &mut TaskProcess,
    ) -> Result<Option<Execution>> {
        if self.history.last_execution(name)? > process.follows {
            return self.history.latest(name, |_| true);
        }
        let status = process.peer.ended().doing("wait for", name)?;
        let failed = status.filter(|status| status.code().is_some_and(|code| code != 0));
        let failure = failed.map(|status| process.failure(status));
        failure.iter().try_for_each(|failure| self.history.add(name, failure))?;
        Ok(failure)
    }
}
