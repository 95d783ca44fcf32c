//! When an order last moved on. The node announces it, so that its supervisor can tell a stuck one.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sys::sync::locked;

/// `None` during a step that may rightly take any time.
pub(super) struct LastProgress(Mutex<Option<Instant>>);

impl LastProgress {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Instant::now())))
    }

    pub(super) fn note(&self) {
        *locked(&self.0) = Some(Instant::now());
    }

    /// For a step that ends by itself if it gets nowhere, such as a transfer.
    pub(super) fn during<T>(&self, step: impl FnOnce() -> T) -> T {
        *locked(&self.0) = None;
        let done = step();
        self.note();
        done
    }

    pub(super) fn standstill(&self) -> Duration {
        locked(&self.0).map_or(Duration::ZERO, |moved| moved.elapsed())
    }
}
