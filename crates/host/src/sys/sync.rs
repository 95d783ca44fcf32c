//! Locking between the threads of one session.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::error::{Error, Result};
use super::process::Cancel;

/// How soon a thread that waits notices that it is cancelled.
const POLL: Duration = Duration::from_millis(50);

/// Locks the mutex, even if it is poisoned. A panic in one effect ends the session cleanly, so the
/// other threads need not panic too.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value for whose changes threads can wait.
#[derive(Default)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Watched<T> {
    pub(crate) fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&locked(&self.value))
    }

    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut locked(&self.value));
        self.changed.notify_all();
        result
    }

    /// Calls `take` until it returns something.
    pub(crate) fn wait<R>(
        &self,
        cancel: &Cancel,
        mut take: impl FnMut(&mut T) -> Option<R>,
    ) -> Result<R> {
        let mut value = locked(&self.value);
        while !cancel.is_cancelled() {
            if let Some(taken) = take(&mut value) {
                return Ok(taken);
            }
            value =
                self.changed.wait_timeout(value, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        Err(Error::Cancelled)
    }
}
