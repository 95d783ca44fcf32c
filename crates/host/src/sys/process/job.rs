//! Detached jobs, as a supervisor sees them.
//!
//! All of a job's state is in its folder, so any process can wait for it, read it or cancel it. It
//! is alive exactly while its lock is held.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use rustix::event::{PollFd, PollFlags};

use super::folder::Folder;
use super::log::{Follower, Log, LogMirror};
use super::mark::Mark;
use super::spec::ShimRequest;
use super::{JobOutcome, Spec, launch, pipe, platform};
use crate::sys::files::if_present;
use crate::sys::sync::locked;

/// How often to try the lock when the control pipe cannot signal the shim's exit.
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// A command under a shim that outlives its supervisor.
#[derive(Clone, Debug)]
pub struct Job {
    folder: Folder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobStatus {
    Running,
    Ended(JobOutcome),
    /// The shim is gone and left no outcome. Its processes have been ended.
    Lost,
}

impl Job {
    pub fn at(dir: impl Into<Utf8PathBuf>) -> Self {
        Self { folder: Folder(dir.into()) }
    }

    /// Starts the job. Fails with [`io::ErrorKind::AlreadyExists`] if it was started before, even
    /// if it was lost.
    pub fn start(&self, spec: &Spec) -> io::Result<()> {
        let folder = &self.folder;
        fs::create_dir_all(folder.path())?;
        let lock = self.claim()?;
        let control = self.create_control()?;
        folder.reserve_outcome()?;
        let request = ShimRequest::encode(spec.clone(), Mark::of_job(folder.path()))?;
        let shim = fs::write(folder.spec(), request)
            .and_then(|()| launch::shim(Some(folder.path()), spec, lock.into(), control.into()))
            .inspect_err(|_| _ = fs::remove_file(folder.spec()))?;
        own_shims().insert(folder.path().into(), shim);
        Ok(())
    }

    pub fn was_started(&self) -> bool {
        self.folder.spec().exists()
    }

    pub fn is_running(&self) -> bool {
        self.is_locked().unwrap_or(false)
    }

    /// Waits until the job ends, or for `timeout`.
    pub fn wait(&self, timeout: Duration) -> io::Result<JobStatus> {
        let began = Instant::now();
        let left = || timeout.saturating_sub(began.elapsed());
        while self.is_locked()? {
            if left().is_zero() {
                return Ok(JobStatus::Running);
            }
            match self.open_control() {
                // With no event asked for, poll wakes only when the pipe loses its reader.
                Ok(pipe) => pipe::wait(&mut [PollFd::new(&pipe, PollFlags::empty())], left())?,
                Err(_) => thread::sleep(left().min(LOCK_RETRY)),
            }
        }
        let Some(outcome) = self.folder.read_outcome()? else {
            self.end_orphans();
            return Ok(JobStatus::Lost);
        };
        if let Some(shim) = self.take_own_shim() {
            reap(shim);
        }
        Ok(JobStatus::Ended(outcome))
    }

    /// Asks the shim to end the job, and returns at once. Does nothing unless the job is running.
    pub fn cancel(&self) {
        // The pipe is either full of such requests or without a reader when this fails.
        _ = self.open_control().and_then(|mut control| control.write(b"\n"));
    }

    /// Reads standard output as it appears, from its beginning.
    pub fn follow(&self) -> Follower {
        Follower::new(Log::stdout(self.folder.path()))
    }

    /// Reads standard error as it appears, from its beginning.
    pub fn follow_stderr(&self) -> Follower {
        Follower::new(Log::stderr(self.folder.path()))
    }

    /// Standard output so far. A line in the middle says how much the cap has cut.
    pub fn stdout(&self) -> String {
        Log::stdout(self.folder.path()).text()
    }

    /// Standard error so far, cut in the same way.
    pub fn stderr(&self) -> String {
        Log::stderr(self.folder.path()).text()
    }

    /// Clears the logs and returns a writer for them, for a job that runs on another machine.
    pub(crate) fn log_mirror(&self) -> io::Result<LogMirror> {
        fs::create_dir_all(self.folder.path())?;
        LogMirror::new(self.folder.path())
    }

    fn claim(&self) -> io::Result<File> {
        if !self.is_locked()? {
            let lock = File::create(self.folder.lock())?;
            // Blocking, because a waiter may be trying the lock at this instant.
            lock.lock()?;
            if !self.was_started() && self.folder.read_outcome()?.is_none() {
                return Ok(lock);
            }
        }
        let message = format!("the job in {} was started already", self.folder.path());
        Err(io::Error::new(io::ErrorKind::AlreadyExists, message))
    }

    fn is_locked(&self) -> io::Result<bool> {
        let Some(lock) = if_present(File::open(self.folder.lock()))? else { return Ok(false) };
        match lock.try_lock_shared() {
            // Closing is not enough: a child that another thread is spawning shares the file.
            Ok(()) => lock.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Creates and opens the control pipe. This precedes the shim, so that an early cancel waits in
    /// the pipe.
    fn create_control(&self) -> io::Result<File> {
        let path = self.folder.control();
        if_present(fs::remove_file(&path))?;
        platform::make_fifo(&path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot make the named pipe {path}: {error}"))
        })?;
        File::options().read(true).write(true).open(path)
    }

    /// Opens the control pipe for writing. Fails when no shim is reading.
    fn open_control(&self) -> io::Result<File> {
        File::options().write(true).custom_flags(libc::O_NONBLOCK).open(self.folder.control())
    }

    fn end_orphans(&self) {
        let shim = self.take_own_shim();
        Mark::of_job(self.folder.path()).end_orphans(shim.as_ref());
        if let Some(shim) = shim {
            reap(shim);
        }
    }

    fn take_own_shim(&self) -> Option<Child> {
        own_shims().remove(self.folder.path())
    }
}

/// The shims that this process started and has yet to reap, by folder.
fn own_shims() -> MutexGuard<'static, BTreeMap<Utf8PathBuf, Child>> {
    static SHIMS: Mutex<BTreeMap<Utf8PathBuf, Child>> = Mutex::new(BTreeMap::new());
    locked(&SHIMS)
}

/// Kills and reaps a shim that has released its lock. It has nothing left to do, so the kill only
/// keeps the wait short.
fn reap(mut shim: Child) {
    _ = shim.kill();
    _ = shim.wait();
}
