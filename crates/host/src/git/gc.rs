//! Keeps new commits whole while the user runs `git gc`.
//!
//! With `--prune=now` it deletes every loose object that had no ref when it looked, even one that
//! has been written, or given a ref, since.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use dualloop_core::base::id::ObjectId;
use rustix::process::{Pid, test_kill_process};

use super::{RefEdit, Repo};
use crate::sys::error::{Error, Result};

/// A `git gc` that takes longer is most likely still packing, and will see the ref when it prunes.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);
const TRIES: usize = 15;

impl Repo {
    /// Once true it stays so, since the next `git gc` may come and go between two looks.
    pub(crate) fn has_met_gc(&self) -> bool {
        let is_running = self.collector().is_some();
        self.met_gc.fetch_or(is_running, Ordering::Relaxed) || is_running
    }

    /// Tries again at once when git fails and `git gc` may be the cause.
    pub(crate) fn despite_gc<T>(&self, mut act: impl FnMut() -> Result<T>) -> Result<T> {
        for _ in 1..TRIES {
            match act() {
                Err(Error::Git { .. }) if self.has_met_gc() => {}
                done => return done,
            }
        }
        act()
    }

    fn collector(&self) -> Option<Pid> {
        let note = std::fs::read_to_string(self.common_dir().join("gc.pid")).ok()?;
        let pid = Pid::from_raw(note.split(' ').next()?.parse::<u32>().ok()?.try_into().ok()?)?;
        test_kill_process(pid).is_ok().then_some(pid)
    }

    /// Gives the new commits above `base` a ref. If that fails, they have to be made again.
    pub(crate) fn keep(&self, name: &str, commit: &ObjectId, base: &ObjectId) -> Result<()> {
        let set = |to: &ObjectId| self.edit_refs([RefEdit::Set(name.to_owned(), to.clone())]);
        let at_risk = self.has_met_gc();
        let before = if at_risk { self.refs(&[name])?.pop() } else { None };
        set(commit)?;
        let collector = self.collector();
        if !at_risk && collector.is_none() {
            return Ok(());
        }
        let began = Instant::now();
        while collector.is_some() && self.collector() == collector && began.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
        }
        let whole = self.require_whole(commit, base);
        if whole.is_err() {
            // A ref to a broken commit would make the user's own git fail.
            set(before.as_ref().map_or(base, |before| &before.id))?;
        }
        whole
    }

    /// Fails if an object is missing that `commit` needs and `base` does not.
    fn require_whole(&self, commit: &ObjectId, base: &ObjectId) -> Result<()> {
        self.git(&["rev-list", "--objects", "--quiet", &format!("{base}..{commit}"), "--"]).run()
    }
}
