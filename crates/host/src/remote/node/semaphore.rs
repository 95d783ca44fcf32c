//! Limits how many workers a node runs at once, across all supervisors. First come, first served.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::remote::wire::Address;
use crate::sys::sync::locked;

pub(super) struct Semaphore {
    count: usize,
    /// The attempts in order of arrival. The first `count` of them may run.
    queue: Mutex<Vec<Address>>,
    changed: Condvar,
}

/// An attempt's place in the queue, which is released on drop.
pub(super) struct QueueEntry<'a> {
    semaphore: &'a Semaphore,
    address: &'a Address,
}

impl Semaphore {
    pub(super) fn new(count: u32) -> Self {
        Self { count: count as usize, queue: Mutex::default(), changed: Condvar::new() }
    }

    pub(super) fn join<'a>(&'a self, address: &'a Address, is_running: bool) -> QueueEntry<'a> {
        let mut queue = locked(&self.queue);
        let position = if is_running { 0 } else { queue.len() };
        queue.insert(position, address.clone());
        QueueEntry { semaphore: self, address }
    }

    pub(super) fn taken(&self) -> usize {
        locked(&self.queue).len().min(self.count)
    }

    pub(super) fn by_instance(&self) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        locked(&self.queue)
            .iter()
            .for_each(|a| *counts.entry(a.instance.clone()).or_default() += 1);
        counts
    }
}

impl QueueEntry<'_> {
    /// Waits up to `timeout` for this attempt's turn, and returns whether it has come.
    pub(super) fn await_turn(&self, timeout: Duration) -> bool {
        let Semaphore { count, queue, changed } = self.semaphore;
        let must_wait =
            |queue: &mut Vec<Address>| !queue.iter().take(*count).any(|a| a == self.address);
        let waited = changed.wait_timeout_while(locked(queue), timeout, must_wait);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

impl Drop for QueueEntry<'_> {
    fn drop(&mut self) {
        locked(&self.semaphore.queue).retain(|address| address != self.address);
        self.semaphore.changed.notify_all();
    }
}
