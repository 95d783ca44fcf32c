//! Protects new commits while the user runs `git gc`.
//!
//! With `--prune=now` it deletes every loose object that had no ref when it looked, even one that
//! has been written, or given a ref, since.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use dualloop_core::base::id::ObjectId;
use rustix::process::{Pid, test_kill_process};

use super::{RefEdit, Repo};
use crate::sys::error::{Error, Result};

/// How long to wait for `git gc`. One that takes longer is most likely still packing, and will see
/// the ref when it prunes.
const GC_TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);
const TRIES: usize = 15;

impl Repo {
    /// Whether `git gc` has been seen running. Once true it stays true, since the next one may
    /// start and end between two calls.
    pub(crate) fn has_seen_gc(&self) -> bool {
        let is_running = self.gc_pid().is_some();
        self.seen_gc.fetch_or(is_running, Ordering::Relaxed) || is_running
    }

    /// Runs `act`, and retries at once when git fails and `git gc` may be the cause.
    pub(crate) fn retry_on_gc<T>(&self, mut act: impl FnMut() -> Result<T>) -> Result<T> {
        for _ in 1..TRIES {
            match act() {
                Err(Error::Git { .. }) if self.has_seen_gc() => {}
                done => return done,
            }
        }
        act()
    }

    fn gc_pid(&self) -> Option<Pid> {
        let pid_file = std::fs::read_to_string(self.common_dir().join("gc.pid")).ok()?;
        let pid = Pid::from_raw(pid_file.split(' ').next()?.parse::<u32>().ok()?.try_into().ok()?)?;
        test_kill_process(pid).is_ok().then_some(pid)
    }

    /// Points the ref `name` at `commit`, to keep the new commits above `base`. If that fails, they
    /// have to be made again.
    pub(crate) fn keep(&self, name: &str, commit: &ObjectId, base: &ObjectId) -> Result<()> {
        let set = |to: &ObjectId| self.edit_refs([RefEdit::Set(name.to_owned(), to.clone())]);
        let at_risk = self.has_seen_gc();
        let before = if at_risk { self.refs(&[name])?.pop() } else { None };
        set(commit)?;
        let gc_pid = self.gc_pid();
        if !at_risk && gc_pid.is_none() {
            return Ok(());
        }
        let began = Instant::now();
        while gc_pid.is_some() && self.gc_pid() == gc_pid && began.elapsed() < GC_TIMEOUT {
            std::thread::sleep(POLL);
        }
        let complete = self.require_complete(commit, base);
        if complete.is_err() {
            // A ref to a broken commit would make the user's own git fail.
            set(before.as_ref().map_or(base, |before| &before.id))?;
        }
        complete
    }

    /// Fails if an object is missing that `commit` needs and `base` does not.
    fn require_complete(&self, commit: &ObjectId, base: &ObjectId) -> Result<()> {
        self.git(&["rev-list", "--objects", "--quiet", &format!("{base}..{commit}"), "--"]).run()
    }
}
