//! Recognises a command's processes after their shim was killed.
//!
//! A recorded pid may since have gone to a stranger, so each command gets an environment variable
//! of its own instead. The *name* is the unique part, so that marks add up when dualloop runs
//! under dualloop.

use std::os::unix::ffi::OsStrExt;
use std::process::{self, Child};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use camino::Utf8Path;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::platform;
use super::tree::KILL_PATIENCE;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark(String);

impl Mark {
    /// The mark of the job in `dir`. A copy of the folder has another, and cannot end the original.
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

    /// Kills what a dead shim left behind. While `shim` is not reaped, its pid cannot be reused,
    /// so the session of that number is ours too.
    pub fn end_orphans(&self, shim: Option<&Child>) {
        let began = Instant::now();
        let mut orphans = platform::Orphans::new(&self.0, shim.map(Pid::from_child));
        while orphans.kill_some() && began.elapsed() < KILL_PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
