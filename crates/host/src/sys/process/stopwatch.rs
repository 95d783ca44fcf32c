//! Measures the time during which this process could run.
//!
//! Time limits use it, so that a command is not blamed for a suspend or a paused container. No
//! system clock excludes a SIGSTOP or a frozen cgroup. So the stopwatch is read at short intervals,
//! and a much longer gap between two readings counts as a pause.

use std::time::{Duration, Instant, SystemTime};

/// The longest that a caller may wait between two readings.
pub(super) const READING_INTERVAL: Duration = Duration::from_millis(250);
/// At most this much of an interval counts.
const LONGEST_INTERVAL: Duration = READING_INTERVAL.saturating_mul(2);

pub(super) struct Stopwatch {
    elapsed: Duration,
    last_reading: (Instant, SystemTime),
    /// When each pause ended, and how long it was, both by the wall clock.
    pauses: Vec<(SystemTime, Duration)>,
}

impl Stopwatch {
    pub(super) fn start() -> Self {
        let last_reading = (Instant::now(), SystemTime::now());
        Self { elapsed: Duration::ZERO, last_reading, pauses: Vec::new() }
    }

    pub(super) fn elapsed(&mut self) -> Duration {
        self.read_at(Instant::now(), SystemTime::now())
    }

    /// How long ago `time` was, not counting pauses. `None` if it is in the future.
    pub(super) fn age_of(&mut self, time: SystemTime) -> Option<Duration> {
        self.elapsed();
        self.age_at_last_reading(time)
    }

    fn age_at_last_reading(&self, time: SystemTime) -> Option<Duration> {
        let since = self.pauses.iter().filter(|(end, _)| *end > time);
        let paused = since.map(|(_, length)| *length).sum();
        Some(self.last_reading.1.duration_since(time).ok()?.saturating_sub(paused))
    }

    fn read_at(&mut self, instant: Instant, time: SystemTime) -> Duration {
        let (last_instant, last_time) = std::mem::replace(&mut self.last_reading, (instant, time));
        let counted = instant.duration_since(last_instant).min(LONGEST_INTERVAL);
        // A suspend shows only on the wall clock.
        let passed = time.duration_since(last_time).unwrap_or_default();
        if passed > LONGEST_INTERVAL {
            self.pauses.push((time, passed - counted));
        }
        self.elapsed += counted;
        self.elapsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_changed_just_before_a_suspend_is_still_new_after_it() {
        let mut watch = Stopwatch::start();
        let (instant, changed) = watch.last_reading;
        let night = Duration::from_secs(8 * 60 * 60);
        assert_eq!(watch.read_at(instant + READING_INTERVAL, changed + night), READING_INTERVAL);
        assert_eq!(watch.age_at_last_reading(changed), Some(READING_INTERVAL));
    }
}
