//! Finds the processes that a test left, and ends them.

use std::fs;
use std::time::Duration;

use camino::Utf8Path;
use rustix::process::{Pid, Signal, kill_process};

use super::{TIMEOUT, within};

/// How long to wait for processes to exit. One that was just killed takes a moment.
const GRACE: Duration = Duration::from_secs(5);

/// Kills the test's remaining processes, and returns their command lines.
pub(super) fn end(root: &Utf8Path) -> Vec<String> {
    if within(GRACE, || processes_in(root).is_empty().then_some(())).is_some() {
        return Vec::new();
    }
    let left = processes_in(root).into_iter().map(|pid| read(pid, "cmdline").replace('\0', " "));
    let left = left.collect();
    within(TIMEOUT, || {
        let living = processes_in(root);
        for &pid in &living {
            // It may have ended by itself since.
            let _ = kill_process(pid, Signal::KILL);
        }
        living.is_empty().then_some(())
    });
    left
}

/// The test's live processes. Only they have inherited its `CONTROL` variable.
fn processes_in(root: &Utf8Path) -> Vec<Pid> {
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
    /// Kills every process of this world, so that none sees another die. Then removes the locks in
    /// the user's checkout, as git tells the user to.
    pub fn power_cut(&self) {
        super::eventually("the end of every process", || {
            let living = processes_in(self.root());
            for signal in [Signal::STOP, Signal::KILL] {
                living.iter().for_each(|&pid| _ = kill_process(pid, signal));
            }
            // A process in the middle of `exec` shows no environment, so look twice.
            (living.is_empty() && processes_in(self.root()).is_empty()).then_some(())
        });
        self.sh("rm -f .git/*.lock .git/refs/heads/main.lock");
    }

    /// Suspends every process of this world for that long, as pausing a container does.
    pub fn freeze_for(&self, time: Duration) {
        let living = processes_in(self.root());
        living.iter().for_each(|&pid| _ = kill_process(pid, Signal::STOP));
        std::thread::sleep(time);
        living.iter().for_each(|&pid| _ = kill_process(pid, Signal::CONT));
    }

    pub fn await_no_process(&self) {
        super::eventually("every process to end", || {
            processes_in(self.root()).is_empty().then_some(())
        });
    }
}
