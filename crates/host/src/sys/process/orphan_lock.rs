//! Makes a new supervisor wait for the children that a dead one left running.

use std::fs::{self, File, TryLockError};
use std::time::{Duration, Instant};
use std::{io, thread};

use camino::Utf8Path;
use rustix::io::{FdFlags, fcntl_setfd};

const RETRY: Duration = Duration::from_millis(5);

/// A lock that tools and attached shims inherit, so it stays held until the last of them is gone.
/// Detached shims, workers and checks do not hold it.
#[derive(Debug)]
pub struct OrphanLock(File);

impl OrphanLock {
    /// Waits up to `timeout` for earlier holders, then takes the lock.
    ///
    /// The caller must be the only live supervisor.
    pub fn hold(path: impl AsRef<Utf8Path>, timeout: Duration) -> io::Result<Self> {
        let path = path.as_ref();
        let began = Instant::now();
        let mut lock = File::create(path)?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if began.elapsed() < timeout => thread::sleep(RETRY),
                Err(TryLockError::WouldBlock) => {
                    // A daemon such as gpg-agent has inherited the lock for good. Use a new file.
                    fs::remove_file(path)?;
                    lock = File::create(path)?;
                }
            }
        }
        fcntl_setfd(&lock, FdFlags::empty())?;
        Ok(Self(lock))
    }
}

impl Drop for OrphanLock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with any daemon that git has started.
        _ = self.0.unlock();
    }
}
