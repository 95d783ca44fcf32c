//! One `task run` that the daemon has started.
//!
//! Its [`ExecutionLock`] is held from before the firing is claimed, and becomes the child's
//! standard input. So if a claim's lock is free, no process is left that could execute it.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::process::ExitStatus;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::PacketId;
use dualloop_core::task::{Execution, ExecutionOutcome};
use dualloop_core::text::one_line;
use jiff::Timestamp;

use crate::store::layout::Layout;
use crate::store::snapshot::SettingsSnapshot;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::Peer;

/// A locked file, which also carries the settings to the child.
pub(super) struct ExecutionLock {
    path: Utf8PathBuf,
    file: File,
}

pub(super) struct TaskProcess {
    pub peer: Peer,
    pub began: Timestamp,
    /// The sequence number of the task's latest execution before this one.
    pub previous_execution: i64,
    log: Utf8PathBuf,
    _lock: ExecutionLock,
}

impl ExecutionLock {
    /// Takes the lock. Returns `None` while a daemon or its child holds it.
    pub fn try_take(instance: &Layout) -> Result<Option<Self>> {
        let path = instance.durable().join("firing.json");
        files::make_folder(instance.durable())?;
        // Only the owner may read the file, since the user's own settings may be private.
        let file = File::options().create(true).read(true).append(true).mode(0o600).open(&path);
        let file = file.doing("open", &path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
        }
    }

    pub fn start(
        self,
        name: &PacketId,
        root: &Utf8Path,
        instance: &Layout,
        settings: &SettingsSnapshot,
        previous_execution: i64,
    ) -> Result<TaskProcess> {
        let log = instance.durable().join("last.log");
        let start = || -> io::Result<Peer> {
            std::fs::write(&self.path, serde_json::to_vec(settings)?)?;
            let arguments = ["task", "run", "--frozen", self.path.as_str(), "--", name.as_str()];
            Peer::start(&arguments, root, self.file.try_clone()?, File::create(&log)?)
        };
        let peer = start().doing("start", format_args!("`dualloop task run {name}`"))?;
        Ok(TaskProcess { peer, began: Timestamp::now(), previous_execution, log, _lock: self })
    }
}

impl TaskProcess {
    /// The record of a child that failed before it could write its own.
    pub fn failure(&self, status: ExitStatus) -> Execution {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let last_line = one_line(log.trim_end().lines().last().unwrap_or_default(), 300);
        let summary = format!("It ended with {status}; see {}. {last_line}", self.log);
        Execution::without_run(self.began, ExecutionOutcome::Failed, summary.trim_end().into())
    }
}
