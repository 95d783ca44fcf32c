//! Steers a run on behalf of a front end, such as the dashboard or the MCP server.
//!
//! Each request is one of dualloop's own commands, in a process of its own. So every front end
//! refuses the same things in the same words, and a run outlives the server that began it.

use std::fmt::Display;
use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use dualloop_core::text::printable;

use crate::features::overview;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::{Detached, Peer};

/// How long to wait for a run to begin. It begins or is refused much sooner, unless it has to wait
/// for what a dead supervisor left.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(10);
const LAUNCH_POLL: Duration = Duration::from_millis(20);

/// A dualloop command line, built so that no value can be mistaken for a flag.
pub struct CommandLine {
    flags: Vec<String>,
    operands: Vec<String>,
}

impl CommandLine {
    pub fn of(command: &str) -> Self {
        Self { flags: vec![command.into()], operands: Vec::new() }
    }

    pub fn subcommand(mut self, name: &str) -> Self {
        self.flags.push(name.into());
        self
    }

    pub fn switch(mut self, name: &str, is_on: bool) -> Self {
        self.flags.extend(is_on.then(|| format!("--{name}")));
        self
    }

    /// Adds the option once for each value, and so not at all for `None`.
    pub fn option(mut self, name: &str, values: impl IntoIterator<Item: Display>) -> Self {
        self.flags.extend(values.into_iter().map(|value| format!("--{name}={value}")));
        self
    }

    pub fn operand(mut self, value: &str) -> Self {
        self.operands.push(value.into());
        self
    }

    pub fn operands<'a>(mut self, values: impl IntoIterator<Item = &'a String>) -> Self {
        self.operands.extend(values.into_iter().cloned());
        self
    }

    fn words(&self) -> Vec<&str> {
        let [flags, operands] =
            [&self.flags, &self.operands].map(|it| it.iter().map(String::as_str));
        flags.chain(["--"]).chain(operands).collect()
    }
}

/// The exit code and output of a command that has ended.
pub struct Reply {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// Standard output: the result.
    pub output: String,
    /// Standard error: everything else.
    pub remarks: String,
}

pub enum Launch {
    /// The command continues in the background. `remarks` is its output so far.
    Running { remarks: String },
    /// The command ended at once. All of its output is in `remarks`.
    Ended(Reply),
}

/// Runs a command that ends by itself.
pub fn call(folder: &Utf8Path, line: &CommandLine) -> Result<Reply> {
    let result = Peer::call(&line.words(), folder).doing("run", "dualloop")?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Reply {
        code: result.status.code(),
        output: text(&result.stdout),
        remarks: text(&result.stderr),
    })
}

/// Starts a command that supervises once the running supervisor has ended, and returns at once.
pub(super) fn start(layout: &Layout, folder: &Utf8Path, line: &CommandLine) -> Result<()> {
    let path = layout.launch_log();
    let log = File::options().create(true).append(true).open(&path).doing("open", path)?;
    Detached::start(&line.words(), folder, log).map(drop).doing("start", "dualloop")
}

/// Starts a command that supervises, and returns once its run shows in `status`.
pub fn launch(layout: &Layout, folder: &Utf8Path, line: &CommandLine) -> Result<Launch> {
    let began = Instant::now();
    while began.elapsed() < LAUNCH_TIMEOUT && is_exiting(layout) {
        thread::sleep(LAUNCH_POLL);
    }
    let before = last_event(layout);
    files::make_folder(layout.scratch())?;
    // The log is a temporary file until the run begins, so that a refused run does not replace the
    // log of a running one.
    let log = tempfile::NamedTempFile::new_in(layout.scratch()).doing("create", "a log")?;
    let start = || Detached::start(&line.words(), folder, log.reopen()?);
    let mut peer = start().doing("start", "dualloop")?;
    let read_log =
        || printable(&String::from_utf8_lossy(&std::fs::read(log.path()).unwrap_or_default()));
    // The lock is not enough, because it is taken before the request is validated.
    let has_begun = |pid| lock::supervisor(layout) == pid && last_event(layout) != before;
    let began = Instant::now();
    while began.elapsed() < LAUNCH_TIMEOUT && !has_begun(peer.pid) {
        if let Some(status) = peer.ended().doing("wait for", "dualloop")? {
            let (code, remarks) = (status.code(), read_log());
            return Ok(Launch::Ended(Reply { code, output: String::new(), remarks }));
        }
        thread::sleep(LAUNCH_POLL);
    }
    let (remarks, path) = (read_log(), layout.launch_log());
    log.persist(&path).map_err(|failure| failure.error).doing("write", path)?;
    Ok(Launch::Running { remarks })
}

/// Whether a supervisor is about to exit. `status` shows a run as ended a moment before its
/// supervisor releases the lock.
fn is_exiting(layout: &Layout) -> bool {
    lock::supervisor(layout).is_some() && overview::read(layout).is_ok_and(|v| !v.is_running())
}

fn last_event(layout: &Layout) -> Option<(i64, i64)> {
    Journal::read(layout).ok()??.last_event().ok()
}
