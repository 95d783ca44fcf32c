//! Schedules: when a task is due.
//!
//! As in cron, a fixed time of day fires once when the clocks go forward or back, and an interval
//! keeps firing at the same rate.

pub(crate) mod cron;
pub(crate) mod period;

use std::fmt;
use std::str::FromStr;

use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use self::cron::Cron;
pub use self::period::Period;

const NANOSECOND: SignedDuration = SignedDuration::from_nanos(1);

/// The five fields of a crontab line, or a short form such as `@daily`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    text: String,
    cron: Cron,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a schedule ({1}); write minute, hour, day, month and weekday, as in `0 9 * * 1-5`"
)]
pub struct InvalidSchedule(String, String);

impl Schedule {
    /// Every firing after that instant, in order.
    pub fn after(&self, start: Timestamp, zone: &TimeZone) -> impl Iterator<Item = Timestamp> {
        let next = move |after: &Timestamp| match self.cron.has_fixed_times() {
            true => self.next_time_of_day(*after, zone),
            false => self.next_of_interval(*after, zone),
        };
        std::iter::successors(next(&start), next)
    }

    /// The next firing of a fixed time of day. A time that the clock skips fires as the clock
    /// jumps, and one that it shows twice fires the first time.
    fn next_time_of_day(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut local = zone.to_datetime(after);
        loop {
            local = self.cron.after(local)?;
            let at = match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset }
                | AmbiguousOffset::Fold { before: offset, .. } => {
                    offset.to_timestamp(local).ok()?
                }
                AmbiguousOffset::Gap { after: offset, .. } => {
                    zone.following(offset.to_timestamp(local).ok()?).next()?.timestamp()
                }
            };
            if at > after {
                return Some(at);
            }
        }
    }

    /// The next firing of an interval, which fires whenever the clock shows a matching minute.
    fn next_of_interval(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let (mut from, mut offset) = (after, zone.to_offset(after));
        let mut changes = zone.following(after);
        loop {
            let at = offset.to_timestamp(self.cron.after(offset.to_datetime(from))?).ok()?;
            match changes.next().filter(|change| change.timestamp() <= at) {
                Some(change) => (from, offset) = (change.timestamp() - NANOSECOND, change.offset()),
                None => return Some(at),
            }
        }
    }
}

/// Formats a time in the given zone, for display.
pub fn local(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}

impl FromStr for Schedule {
    type Err = InvalidSchedule;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        match Cron::parse(&text) {
            Ok(cron) => Ok(Self { text, cron }),
            Err(why) => Err(InvalidSchedule(text, why)),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
