//! Tracks when a request last made progress. The node announces this, so that the supervisor can
//! detect a stuck request.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sys::sync::locked;

/// The time of the last progress. `None` during a step that may legitimately take any time.
pub(super) struct LastProgress(Mutex<Option<Instant>>);

impl LastProgress {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Instant::now())))
    }

    pub(super) fn record(&self) {
        *locked(&self.0) = Some(Instant::now());
    }

    /// Runs `step` without counting its time as a stall. It is for a step that has its own timeout,
    /// such as a transfer.
    pub(super) fn during<T>(&self, step: impl FnOnce() -> T) -> T {
        *locked(&self.0) = None;
        let done = step();
        self.record();
        done
    }

    pub(super) fn stall_time(&self) -> Duration {
        locked(&self.0).map_or(Duration::ZERO, |moved| moved.elapsed())
    }
}
