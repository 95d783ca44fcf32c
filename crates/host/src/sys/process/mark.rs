//! Recognises a command's processes after their shim was killed.
//!
//! A recorded pid may since have been reused, so each command is marked with an environment
//! variable of its own instead. The *name* is the unique part, so that marks accumulate when
//! dualloop runs under dualloop.

use std::os::unix::ffi::OsStrExt;
use std::process::{self, Child};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use camino::Utf8Path;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::descendants::kill_orphans;
use super::family::Family;
use super::tree::KILL_TIMEOUT;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mark(String);

impl Mark {
    /// The mark of the job in `dir`. A copy of the folder has a different mark, so it cannot end
    /// the original's processes.
    pub fn of_job(dir: &Utf8Path) -> Self {
        let dir = fs::canonicalize(dir).unwrap_or_else(|_| dir.into());
        Self::from_seed(dir.as_os_str().as_bytes())
    }

    pub fn fresh() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let seed = (process::id(), SystemTime::now(), SERIAL.fetch_add(1, Ordering::Relaxed));
        Self::from_seed(format!("{seed:?}").as_bytes())
    }

    fn from_seed(seed: &[u8]) -> Self {
        let hex: String =
            Sha256::digest(seed).iter().take(12).map(|b| format!("{b:02X}")).collect();
        Self(format!("DUALLOOP_SHIM_{hex}"))
    }

    pub fn variable(&self) -> &str {
        &self.0
    }

    /// Kills the processes that a dead shim left behind. Until `shim` is reaped its pid cannot be
    /// reused, so the session with that id is ours too.
    pub fn end_orphans(&self, shim: Option<&Child>) {
        let began = Instant::now();
        let mut orphans = Family::of_dead_shim(&self.0, shim.map(Pid::from_child));
        // Look twice, since one search misses the child of a process that forks and dies during it.
        while (0..2).any(|_| kill_orphans(&mut orphans)) && began.elapsed() < KILL_TIMEOUT {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
