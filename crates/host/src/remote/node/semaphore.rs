//! Keeps a node to its number of workers, however many supervisors there are. First come, first served.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::remote::wire::Address;
use crate::sys::sync::locked;

pub(super) struct Semaphore {
    count: usize,
    /// The first `count` of them may work.
    line: Mutex<Vec<Address>>,
    moved: Condvar,
}

/// A place in the line, until it is dropped.
pub(super) struct Place<'a> {
    semaphore: &'a Semaphore,
    address: &'a Address,
}

impl Semaphore {
    pub(super) fn new(count: u32) -> Self {
        Self { count: count as usize, line: Mutex::default(), moved: Condvar::new() }
    }

    pub(super) fn join<'a>(&'a self, address: &'a Address, is_running: bool) -> Place<'a> {
        let mut line = locked(&self.line);
        let position = if is_running { 0 } else { line.len() };
        line.insert(position, address.clone());
        Place { semaphore: self, address }
    }

    pub(super) fn taken(&self) -> usize {
        locked(&self.line).len().min(self.count)
    }

    pub(super) fn by_site(&self) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        locked(&self.line).iter().for_each(|a| *counts.entry(a.instance.clone()).or_default() += 1);
        counts
    }
}

impl Place<'_> {
    /// Whether its turn has come, or comes within that time.
    pub(super) fn await_turn(&self, patience: Duration) -> bool {
        let Semaphore { count, line, moved } = self.semaphore;
        let must_wait =
            |line: &mut Vec<Address>| !line.iter().take(*count).any(|a| a == self.address);
        let waited = moved.wait_timeout_while(locked(line), patience, must_wait);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        locked(&self.semaphore.line).retain(|address| address != self.address);
        self.semaphore.moved.notify_all();
    }
}
