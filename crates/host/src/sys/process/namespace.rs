//! A checkout's mount namespace, which holds its overlays on `/tmp` and on the user's caches.
//!
//! A short-lived child mounts each overlay in a folder of its own, and the supervisor keeps the
//! namespace open. A shim joins it, and binds the overlays in their places in a copy. So commands
//! with different rights share one set of overlays, and a worker keeps them if the supervisor dies.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{ExitCode, Stdio};
use std::sync::Mutex;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::attached::Shim;
use super::{Permission, launch, platform};

const SUBCOMMAND: &str = "__overlays";

/// A writable layer on a folder. What is written through it never reaches that folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    pub lower: Utf8PathBuf,
    /// Where the layer is kept.
    pub folder: Utf8PathBuf,
    /// Whether an empty folder may stand in for `lower`, if the kernel refuses that.
    pub may_start_empty: bool,
}

impl Overlay {
    /// The files that were written. Change them only while the overlay is not mounted.
    pub fn upper(&self) -> Utf8PathBuf {
        self.folder.join("upper")
    }

    /// Where the overlay is mounted in its namespace.
    pub fn merged(&self) -> Utf8PathBuf {
        self.folder.join("merged")
    }
}

/// Shows a command the file or folder `from` at `at`. With no permission, `at` is covered instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub at: Utf8PathBuf,
    pub from: Utf8PathBuf,
    pub permission: Permission,
    /// The inode's number and birth time. A mount does not follow a file that is replaced.
    #[serde(skip)]
    identity: Option<(u64, Option<SystemTime>)>,
}

impl Mount {
    pub fn new(at: Utf8PathBuf, from: Utf8PathBuf, permission: Permission) -> Self {
        let identity = at.metadata().ok().map(|found| (found.ino(), found.created().ok()));
        Self { at, from, permission, identity }
    }

    /// Whether there was a file or folder at `at`.
    pub fn has_target(&self) -> bool {
        self.identity.is_some()
    }
}

/// The overlays are unmounted once this is dropped and the last command in them has ended.
#[derive(Debug)]
pub struct Namespace {
    handle: File,
    /// A shim that has run a command here, and waits for the next.
    pub(super) idle: Mutex<Option<Shim>>,
}

impl Namespace {
    /// Fails with the reason if this system does not let the user mount these overlays.
    pub fn new(overlays: &[Overlay]) -> io::Result<Self> {
        let mut command = launch::own_command(SUBCOMMAND)?;
        command.arg(serde_json::to_string(overlays)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = launch::spawn(&mut command)?;
        let line = child.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next());
        let answer = line.and_then(|line| serde_json::from_str(&line.ok()?).ok());
        let answer: Result<String, String> =
            answer.unwrap_or(Err("the helper gave no answer".into()));
        let handle = answer.map_err(io::Error::other).and_then(File::open);
        // Its pipe may be open in a child that another thread is starting, so it is not waited on.
        _ = child.kill();
        child.wait()?;
        Ok(Self { handle: handle?, idle: Mutex::default() })
    }

    /// The handle that a shim gets as its standard error, which it has no other use for.
    pub(super) fn handle(&self) -> io::Result<Stdio> {
        self.handle.try_clone().map(Into::into)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        crate::sys::sync::locked(&self.idle).take().into_iter().for_each(Shim::shut_down);
    }
}

/// Mounts the overlays, if this process was started for that.
pub(super) fn main() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SUBCOMMAND)?;
    let overlays: Vec<_> = serde_json::from_slice(arguments.next()?.as_encoded_bytes()).ok()?;
    let mounted = platform::mount_overlays(&overlays).and_then(|()| fs::read_link("/proc/self"));
    let answer = mounted.map(|pid| format!("/proc/{}/ns/mnt", pid.display()));
    let line = serde_json::json!(answer.map_err(|error| error.to_string()));
    let waited = writeln!(io::stdout(), "{line}").and_then(|()| io::stdin().read(&mut [0]));
    Some(if waited.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
