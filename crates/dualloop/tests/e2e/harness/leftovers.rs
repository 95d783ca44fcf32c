//! Finds the processes that a test left, and ends them.

use std::fs;
use std::time::Duration;

use camino::Utf8Path;
use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, within};

/// A process that was just killed takes a moment to go.
const GRACE: Duration = Duration::from_secs(5);

/// Returns the command lines of those that had to be killed.
pub(super) fn end(root: &Utf8Path) -> Vec<String> {
    if within(GRACE, || living_in(root).is_empty().then_some(())).is_some() {
        return Vec::new();
    }
    let left = living_in(root).into_iter().map(|pid| read(pid, "cmdline").replace('\0', " "));
    let left = left.collect();
    within(PATIENCE, || {
        let living = living_in(root);
        for &pid in &living {
            // It may have ended by itself since.
            let _ = kill_process(pid, Signal::KILL);
        }
        living.is_empty().then_some(())
    });
    left
}

/// Only what the test started has inherited its control folder.
fn living_in(root: &Utf8Path) -> Vec<Pid> {
    let mark = format!("CONTROL={root}/control");
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| read(pid, "environ").split('\0').any(|variable| variable == mark)).collect()
}

fn read(pid: Pid, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl super::World {
    /// Kills every process of this world, none of which sees another die. Then the user removes
    /// the locks of their own checkout, as git tells them to.
    pub fn power_cut(&self) {
        super::eventually("the end of every process", || {
            let living = living_in(self.root());
            for signal in [Signal::STOP, Signal::KILL] {
                living.iter().for_each(|&pid| _ = kill_process(pid, signal));
            }
            // A process in the middle of `exec` shows no environment, so look twice.
            (living.is_empty() && living_in(self.root()).is_empty()).then_some(())
        });
        self.sh("rm -f .git/*.lock .git/refs/heads/main.lock");
    }

    /// Holds every process of this world still for that long, as a paused container does.
    pub fn freeze_for(&self, time: Duration) {
        let living = living_in(self.root());
        living.iter().for_each(|&pid| _ = kill_process(pid, Signal::STOP));
        std::thread::sleep(time);
        living.iter().for_each(|&pid| _ = kill_process(pid, Signal::CONT));
    }

    pub fn await_no_process(&self) {
        super::eventually("every process to end", || {
            living_in(self.root()).is_empty().then_some(())
        });
    }
}
