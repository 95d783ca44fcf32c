//! The lock that makes one process the supervisor of a checkout.
//!
//! It is a POSIX record lock: the kernel drops it on any death, no child inherits it, and others
//! can ask who holds it without taking it. The holder must not open the file a second time, since
//! closing any descriptor of it would drop the lock.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::layout::Layout;
use super::machine::{self, Claim};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;

pub(crate) struct SupervisorLock {
    /// It comes first, to be dropped while the lock is still held.
    _claim: Claim,
    file: File,
    path: Utf8PathBuf,
}

impl SupervisorLock {
    pub(crate) fn take(layout: &Layout) -> Result<Self> {
        Self::try_take(layout)?.map_err(|pid| {
            Error::Environment(format!(
                "a supervisor (pid {pid}) is already running here. \
                 Give it more with `dualloop add`, watch it with `dualloop status`, or end it with \
                 `dualloop stop`."
            ))
        })
    }

    /// Returns the lock, or the pid of the process that holds it.
    pub(crate) fn try_take(layout: &Layout) -> Result<Result<Self, i32>> {
        machine::refuse_if_claimed_elsewhere(layout)?;
        files::make_folder(layout.durable())?;
        let path = layout.supervisor_lock();
        let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
        loop {
            match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => return Ok(Ok(Self { _claim: Claim::make(layout), file, path })),
                Err(Errno::AGAIN | Errno::ACCESS) => {}
                Err(errno) => return Err(std::io::Error::from(errno)).doing("lock", path),
            }
            if let Some(pid) = holder(&file) {
                return Ok(Err(pid));
            }
        }
    }

    pub(crate) fn repo_gone(&self) -> Option<RepoGone> {
        RepoGone::of(&self.file, &self.path)
    }
}

/// What has happened to a repository whose lock file is no longer at its path. The holder of that
/// lock must exit: every path that it knows is now missing, or belongs to another repository.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RepoGone {
    Moved,
    /// Deleted, or moved to another file system.
    Deleted,
}

impl RepoGone {
    pub(crate) fn of(lock: &File, path: &Utf8Path) -> Option<Self> {
        let (held, there) = (lock.metadata().ok()?, files::if_present(path.metadata()).ok()?);
        let is_there = there.is_some_and(|it| (it.dev(), it.ino()) == (held.dev(), held.ino()));
        (!is_there).then_some(if held.nlink() == 0 { Self::Deleted } else { Self::Moved })
    }

    pub(crate) fn error(self, layout: &Layout, remedy: &str) -> Error {
        let fate = if self == Self::Moved { "moved" } else { "moved or deleted" };
        let cause = format!("{} was {fate}. {remedy}", layout.durable());
        Error::Io { action: "go on".into(), source: std::io::Error::other(cause) }
    }
}

/// The pid of the running supervisor, or 0 if it is in another pid namespace.
pub fn supervisor(layout: &Layout) -> Option<i32> {
    holder(&File::open(layout.supervisor_lock()).ok()?)
}

fn holder(file: &File) -> Option<i32> {
    let lock = fcntl_getlk(file, &Flock::from(FlockType::WriteLock)).ok()??;
    Some(rustix::process::Pid::as_raw(lock.pid))
}
