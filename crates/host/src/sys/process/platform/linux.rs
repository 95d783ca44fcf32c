//! Process control on Linux, where every descendant can be found: orphans are reparented to the
//! shim, and `/proc` shows the rest.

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
use crate::sys::process::family::{Kin, Process, with_descendants};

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

/// The arguments of each ancestor, the parent's first. Unlike an environment, these can be read
/// from within a sandbox.
pub fn arguments_of_ancestors() -> Vec<Vec<String>> {
    let arguments = |process: NativeProcess| {
        let line = fs::read(format!("/proc/{}/cmdline", process.kin.pid.as_raw_pid())).ok()?;
        Some(String::from_utf8_lossy(&line).split('\0').map(Into::into).collect())
    };
    let ancestors = iter::successors(NativeProcess::read(getpid()), |child| {
        NativeProcess::read(child.kin.parent?)
    });
    ancestors.skip(1).filter_map(arguments).collect()
}

/// This process, as the one that all orphans of its descendants are given to.
pub struct Adopter;

impl Adopter {
    pub fn new() -> io::Result<Self> {
        // `ps` would otherwise show the name "exe".
        _ = rustix::thread::set_name(c"dualloop-shim");
        set_child_subreaper(Some(getpid()))?;
        Ok(Self)
    }

    pub fn signal(&self, root: Pid, signals: &[Signal]) {
        let shim = Some(getpid());
        let descendants = with_descendants(NativeProcess::all(false), |it| it.kin.parent == shim);
        let (in_group, elsewhere): (Vec<_>, Vec<_>) =
            descendants.into_iter().partition(|process| process.group == Some(root));
        // Signalling the group reaches its newest members too. An empty group's id may have been
        // reused by now.
        if !in_group.is_empty() {
            signals.iter().for_each(|&signal| _ = kill_process_group(root, signal));
        }
        elsewhere.iter().for_each(|process| process.send(signals));
    }

    /// This is quick enough to catch a child that keeps forking to a new pid. No child's pid can be
    /// reused until we reap it.
    pub fn kill_children(&self) {
        let children = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        for child in children.split_whitespace().rev().filter_map(parse_pid) {
            _ = kill_process_group(child, Signal::KILL);
            _ = kill_process(child, Signal::KILL);
        }
    }
}

pub struct NativeProcess {
    kin: Kin,
    group: Option<Pid>,
    /// The start time in ticks since boot. It tells this process from a later one with the same
    /// pid.
    started: u64,
}

impl NativeProcess {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The fields follow the program's name, which may hold any byte.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        let kin = Kin {
            pid,
            is_zombie: *fields.first()? == "Z",
            parent: parse_pid(fields.get(1)?),
            session: fields.get(3)?.parse().ok()?,
        };
        Some(Self { kin, group: parse_pid(fields.get(2)?), started: fields.get(19)?.parse().ok()? })
    }
}

impl Process for NativeProcess {
    fn all(_with_environment: bool) -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(parse_pid(entry.file_name().to_str()?)?)).collect()
    }

    fn kin(&self) -> Kin {
        self.kin
    }

    fn has_variable(&self, name: &str) -> bool {
        let entry = format!("{name}=");
        fs::read(format!("/proc/{}/environ", self.kin.pid.as_raw_pid())).is_ok_and(|environment| {
            environment.split(|&byte| byte == 0).any(|each| each.starts_with(entry.as_bytes()))
        })
    }

    /// Signals this very process, and not one that has taken its pid since.
    fn send(&self, signals: &[Signal]) {
        let handle = pidfd_open(self.kin.pid, PidfdFlags::empty());
        if Self::read(self.kin.pid).is_none_or(|now| now.started != self.started) {
            return;
        }
        for &signal in signals {
            _ = match &handle {
                Ok(handle) => pidfd_send_signal(handle, signal),
                Err(_) => kill_process(self.kin.pid, signal),
            };
        }
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}
