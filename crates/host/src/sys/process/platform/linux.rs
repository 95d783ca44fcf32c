//! Process control on Linux, where every descendant can be found: orphans are reparented to the
//! shim, and `/proc` shows the rest.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::{fs, io, iter};

use camino::Utf8Path;
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, kill_process, kill_process_group, pidfd_open,
    pidfd_send_signal, set_child_subreaper,
};

pub use super::landlock::{confine, sandbox};
pub use super::monitor::Monitor;
pub use super::mounts::{mount_overlays, with_mounts};
pub use super::syscalls::end_with_parent;

/// A path to the running program that works even after its file was replaced or removed.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn make_fifo(path: &Utf8Path) -> io::Result<()> {
    Ok(mkfifoat(CWD, path.as_std_path(), Mode::RUSR | Mode::WUSR)?)
}

/// A descriptor that turns readable when the child exits. Kernels before 5.3 have none.
pub fn exit_fd(child: Pid) -> Option<OwnedFd> {
    pidfd_open(child, PidfdFlags::empty()).ok()
}

pub fn become_shim() -> io::Result<()> {
    // `ps` would otherwise show the name "exe".
    _ = rustix::thread::set_name(c"dualloop-shim");
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The arguments of each ancestor, the parent's first. Unlike an environment, these can be read
/// from within a sandbox.
pub fn arguments_of_ancestors() -> Vec<Vec<String>> {
    let arguments = |process: Process| {
        let line = fs::read(format!("/proc/{}/cmdline", process.pid.as_raw_pid())).ok()?;
        Some(String::from_utf8_lossy(&line).split('\0').map(Into::into).collect())
    };
    let ancestors = iter::successors(Process::read(getpid()), |child| Process::read(child.parent?));
    ancestors.skip(1).filter_map(arguments).collect()
}

/// Always false, since a subreaper with no child has no descendant.
pub fn has_unadopted_descendants(_root: Pid) -> bool {
    false
}

pub fn signal_descendants(root: Pid, signals: &[Signal]) {
    let shim = getpid();
    let descendants = with_descendants(Process::all(), |process| process.parent == Some(shim));
    let (in_group, elsewhere): (Vec<_>, Vec<_>) =
        descendants.into_iter().partition(|process| process.group == Some(root));
    // Signalling the group reaches its newest members too. An empty group's id may have been reused
    // by now.
    if !in_group.is_empty() {
        signals.iter().for_each(|&signal| _ = kill_process_group(root, signal));
    }
    for process in elsewhere {
        process.send(signals);
    }
}

/// Sends KILL to each descendant once. A process forked meanwhile is left for the next call.
pub fn kill_descendants(root: Pid) {
    // Children first: this is quick enough to catch one that keeps forking to a new pid, and their
    // pids cannot be reused until we reap them.
    let children = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    for child in children.split_whitespace().rev().filter_map(parse_pid) {
        _ = kill_process_group(child, Signal::KILL);
        _ = kill_process(child, Signal::KILL);
    }
    signal_descendants(root, &[Signal::KILL]);
}

/// The processes of a dead shim: those with its mark, their sessions, and their descendants.
///
/// A shim starts a session, so any session with a marked member was started by the shim or by a
/// descendant, and holds nothing else.
pub struct Orphans {
    entry: String,
    sessions: BTreeSet<i32>,
}

impl Orphans {
    pub fn new(variable: &str, session: Option<Pid>) -> Self {
        let sessions = session.into_iter().map(Pid::as_raw_pid).collect();
        Self { entry: format!("{variable}="), sessions }
    }

    /// Sends KILL to each orphan once. Returns whether any was alive.
    pub fn kill_round(&mut self) -> bool {
        // Not `getsid`: in a container the session can be 0, which its `Pid` cannot hold.
        let own_session = Process::read(getpid()).map(|process| process.session);
        let mut all = Process::all();
        all.retain(|process| Some(process.session) != own_session);
        let marked = all.iter().filter(|process| process.has_in_environment(&self.entry));
        self.sessions.extend(marked.map(|process| process.session));
        let ours = with_descendants(all, |process| self.sessions.contains(&process.session));
        // An empty session is forgotten, because its id can be reused.
        self.sessions = ours.iter().map(|process| process.session).collect();
        for process in &ours {
            process.send(&[Signal::KILL]);
        }
        ours.iter().any(|process| !process.is_zombie)
    }
}

/// The processes that are `chosen`, and all of their descendants, parents first.
fn with_descendants(all: Vec<Process>, chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut generation, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(chosen);
    let mut found = Vec::new();
    while !generation.is_empty() {
        let parents: BTreeSet<_> = generation.iter().map(|each| each.pid.as_raw_pid()).collect();
        found.append(&mut generation);
        generation.extend(rest.extract_if(.., |each| parents.contains(&Pid::as_raw(each.parent))));
    }
    found
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    group: Option<Pid>,
    session: i32,
    is_zombie: bool,
    /// The start time in ticks since boot. It tells this process from a later one with the same
    /// pid.
    started: u64,
}

impl Process {
    fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(parse_pid(entry.file_name().to_str()?)?)).collect()
    }

    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The fields follow the program's name, which may hold any byte.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        Some(Self {
            pid,
            is_zombie: *fields.first()? == "Z",
            parent: parse_pid(fields.get(1)?),
            group: parse_pid(fields.get(2)?),
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    fn has_in_environment(&self, entry: &str) -> bool {
        fs::read(format!("/proc/{}/environ", self.pid.as_raw_pid())).is_ok_and(|environment| {
            environment.split(|&byte| byte == 0).any(|each| each.starts_with(entry.as_bytes()))
        })
    }

    /// Signals this very process, and not one that has taken its pid since.
    fn send(&self, signals: &[Signal]) {
        let handle = pidfd_open(self.pid, PidfdFlags::empty());
        if Self::read(self.pid).is_none_or(|now| now.started != self.started) {
            return;
        }
        for &signal in signals {
            _ = match &handle {
                Ok(handle) => pidfd_send_signal(handle, signal),
                Err(_) => kill_process(self.pid, signal),
            };
        }
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}
