//! How a shim finds all that its command has started.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::family::{Family, Kin, Process};
use super::platform::{self, Adopter};

/// How often the process table is read while a command runs, on a system that needs it.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// Whether to do without Linux's own means. A debug build can be told to, so that the tests run
/// the code of other systems.
fn is_portable() -> bool {
    !cfg!(target_os = "linux")
        || cfg!(debug_assertions) && std::env::var_os("DUALLOOP_PORTABLE").is_some()
}

pub(super) enum Descendants {
    /// The system makes every orphan a child of the shim.
    Adopted(Adopter),
    Searched {
        family: Family,
        last_search: Instant,
    },
}

impl Descendants {
    /// Call it before the command with this mark starts.
    pub fn track(mark: &str) -> io::Result<Self> {
        Ok(match is_portable() {
            true => {
                Self::Searched { family: Family::of_own_command(mark), last_search: Instant::now() }
            }
            false => Self::Adopted(Adopter::new()?),
        })
    }

    /// Call it often while the command runs.
    pub fn follow(&mut self) {
        if let Self::Searched { family, last_search } = self
            && last_search.elapsed() >= SEARCH_INTERVAL
        {
            family.remember::<Listed>();
            *last_search = Instant::now();
        }
    }

    /// Whether any is alive, given that the shim has no child.
    pub fn has_orphans(&mut self) -> bool {
        match self {
            Self::Adopted(_) => false,
            Self::Searched { family, .. } => family.signal::<Listed>(&[]),
        }
    }

    /// Signals each once. `root` is the command itself.
    pub fn signal(&mut self, root: Pid, signals: &[Signal]) {
        match self {
            Self::Adopted(adopter) => adopter.signal(root, signals),
            Self::Searched { family, .. } => _ = family.signal::<Listed>(signals),
        }
    }

    /// Sends KILL to each once. A process forked meanwhile is left for the next call.
    pub fn kill(&mut self, root: Pid) {
        if let Self::Adopted(adopter) = self {
            adopter.kill_children();
        }
        self.signal(root, &[Signal::KILL]);
    }
}

/// Sends KILL once to each process of a dead shim. Returns whether any was alive.
pub(super) fn kill_orphans(family: &mut Family) -> bool {
    match is_portable() {
        true => family.signal::<Listed>(&[Signal::KILL]),
        false => family.signal::<platform::NativeProcess>(&[Signal::KILL]),
    }
}

/// A process as any system lists it.
pub(super) struct Listed {
    kin: Kin,
    variables: Vec<String>,
}

impl Process for Listed {
    fn all(with_environment: bool) -> Vec<Self> {
        let environment = if with_environment { UpdateKind::Always } else { UpdateKind::Never };
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(environment);
        let Ok(mut system) = System::new() else { return Vec::new() };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
        let read = |process: &sysinfo::Process| {
            let kin = Kin {
                pid: pid(process.pid())?,
                parent: process.parent().and_then(pid),
                session: process.session_id()?.as_u32().try_into().ok()?,
                is_zombie: process.status() == ProcessStatus::Zombie,
            };
            let names = process.environ().iter().filter_map(|it| it.to_str()?.split_once('='));
            Some(Self { kin, variables: names.map(|(name, _)| name.to_owned()).collect() })
        };
        system.processes().values().filter_map(read).collect()
    }

    fn kin(&self) -> Kin {
        self.kin
    }

    fn has_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|it| it == name)
    }

    fn send(&self, signals: &[Signal]) {
        signals.iter().for_each(|&signal| _ = rustix::process::kill_process(self.kin.pid, signal));
    }
}
