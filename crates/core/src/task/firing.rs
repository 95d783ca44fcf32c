//! What the daemon does about one task at one instant.
//!
//! Each firing is either claimed or recorded as missed, in the same step that moves the [`Cursor`]
//! past it. A claim stays open until it has an execution, or is recorded as missed after all.
//! [`Cursor`] and [`Missed`] are stored formats.

use std::fmt;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Backoff;
use crate::config::schedule::Schedule;

/// A firing that is noticed later than this is a catch-up.
const ON_TIME: SignedDuration = SignedDuration::from_mins(1);
/// The largest backward clock jump to wait out. After a larger one the clock is taken to have been
/// wrong, since waiting would keep the task from firing.
const LONGEST_REWIND: SignedDuration = SignedDuration::from_hours(24);

/// What a task's settings say of its timing.
pub struct Timetable<'a> {
    pub schedule: &'a Schedule,
    /// The schedule's time zone. `None` means the machine's.
    pub zone: Option<&'a TimeZone>,
    pub catch_up: bool,
    /// When this daemon first saw this schedule.
    pub known_since: Timestamp,
}

/// The facts that the daemon observes before each step.
pub struct ScheduleInputs {
    pub now: Timestamp,
    pub machine_zone: TimeZone,
    pub is_running: bool,
    /// A number that rises with each recorded execution of the task.
    pub last_execution: i64,
    pub backoff: Option<Backoff>,
}

/// How far a task's schedule has been processed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    schedule: String,
    zone: Option<String>,
    pub handled: Timestamp,
    claim: Option<Claim>,
}

/// A firing that a daemon has taken, and that has no recorded execution yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Claim {
    due: Timestamp,
    last_execution: i64,
}

/// Consecutive firings that had no execution.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missed {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    pub reason: MissReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissReason {
    Away,
    StillRunning,
    BackingOff,
    Interrupted,
}

/// The result of one step. `cursor` and `missed` must be stored atomically, before anything is
/// started.
#[derive(Debug)]
pub struct ScheduleStep {
    pub cursor: Cursor,
    pub missed: Vec<Missed>,
    /// The firing to execute now.
    pub fire: Option<Timestamp>,
    /// Set if the previous firing has just failed again, and the user is to be notified.
    pub alarm: Option<Backoff>,
    pub next: Option<Timestamp>,
}

impl Timetable<'_> {
    pub fn step(&self, stored: Option<&Cursor>, at: &ScheduleInputs) -> ScheduleStep {
        let mut step = self.resume(stored, at);
        if let Some(claim) = step.cursor.claim.take_if(|_| !at.is_running) {
            match at.last_execution > claim.last_execution {
                true => step.alarm = at.backoff,
                false => step.missed.push(Missed::one(claim.due, MissReason::Interrupted)),
            }
        }
        if step.cursor.handled.duration_since(at.now) > LONGEST_REWIND {
            step.cursor.handled = at.now;
        }
        let zone = self.zone.unwrap_or(&at.machine_zone);
        let mut firings = self.schedule.after(step.cursor.handled, zone).peekable();
        let mut latest = None;
        let due = std::iter::from_fn(|| firings.next_if(|due| *due <= at.now));
        step.missed.extend(Missed::away(due.filter_map(|due| latest.replace(due))));
        step.next = firings.next();
        if let Some(due) = latest {
            step.cursor.handled = due;
            match self.obstacle(due, at) {
                Some(reason) => step.missed.push(Missed::one(due, reason)),
                None => {
                    step.cursor.claim = Some(Claim { due, last_execution: at.last_execution });
                    step.fire = Some(due);
                }
            }
        }
        step
    }

    /// Begins a step from the stored cursor. A schedule starts when it is first seen, and the
    /// firings that the previous schedule left unhandled count as missed.
    fn resume(&self, stored: Option<&Cursor>, at: &ScheduleInputs) -> ScheduleStep {
        let mut cursor = Cursor {
            schedule: self.schedule.to_string(),
            zone: self.zone.and_then(TimeZone::iana_name).map(str::to_owned),
            handled: self.known_since,
            claim: stored.and_then(|stored| stored.claim),
        };
        let mut missed = Vec::new();
        match stored {
            Some(old) if (&old.schedule, &old.zone) == (&cursor.schedule, &cursor.zone) => {
                cursor.handled = old.handled;
            }
            Some(old) => {
                missed.extend(old.missed_until(self.known_since, &at.machine_zone));
                cursor.handled = cursor.handled.max(old.handled);
            }
            None => {}
        }
        ScheduleStep { cursor, missed, fire: None, alarm: None, next: None }
    }

    fn obstacle(&self, due: Timestamp, at: &ScheduleInputs) -> Option<MissReason> {
        if !self.catch_up && at.now.duration_since(due) > ON_TIME {
            Some(MissReason::Away)
        } else if at.is_running {
            Some(MissReason::StillRunning)
        } else {
            at.backoff.filter(|backoff| backoff.holds_at(at.now)).map(|_| MissReason::BackingOff)
        }
    }
}

impl Cursor {
    /// Marks the cursor of a task that no longer has a schedule. It still records what must not be
    /// fired again.
    pub fn retired(self) -> Self {
        Self { schedule: String::new(), ..self }
    }

    fn missed_until(&self, end: Timestamp, machine_zone: &TimeZone) -> Option<Missed> {
        let schedule: Schedule = self.schedule.parse().ok()?;
        let zone = self.zone.as_deref().and_then(|name| TimeZone::get(name).ok());
        let firings = schedule.after(self.handled, zone.as_ref().unwrap_or(machine_zone));
        Missed::away(firings.take_while(|due| *due <= end))
    }
}

impl Missed {
    fn one(due: Timestamp, reason: MissReason) -> Self {
        Self { first: due, last: due, count: 1, reason }
    }

    fn away(firings: impl Iterator<Item = Timestamp>) -> Option<Self> {
        firings.map(|due| Self::one(due, MissReason::Away)).reduce(|all, next| all.and(&next))
    }

    /// Joins these with the missed firings that came straight after.
    pub fn and(&self, next: &Self) -> Self {
        Self { last: next.last, count: self.count + next.count, ..*self }
    }
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Away => "the machine slept, or no daemon ran",
            Self::StillRunning => "the task was still running",
            Self::BackingOff => "the task was backing off after failures",
            Self::Interrupted => "it was cut off before it had an outcome",
        })
    }
}
