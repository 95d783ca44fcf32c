//! Tethered commands, which end with their supervisor and leave nothing on disk.
//!
//! The tether is the shim's standard input. When it closes, the shim ends the command.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::mark::Mark;
use super::spec::ShimRequest;
use super::{Exit, Outcome, RunTag, Spec, launch};

/// Starting a shim costs more than a small check does, so a few wait for the next command.
const IDLE_SHIMS: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub exit: Exit,
    pub elapsed: Duration,
    /// Both streams in order. Of the middle of a long one, only what may be a report is kept.
    pub output: String,
}

/// Runs a command under a shim, and returns when it and all of its descendants are gone.
pub fn run(spec: &Spec, cancel: &Cancel) -> io::Result<Finished> {
    if cancel.is_cancelled() {
        return Ok(Finished::silent(Exit::Cancelled, Duration::ZERO));
    }
    let began = Instant::now();
    let mark = Mark::fresh();
    let order = ShimRequest::encode(Spec { merge_output: true, ..spec.clone() }, mark.clone())?;
    let run_tag = spec.run_tag.as_ref();
    let mut shim = cancel.idle_shim(run_tag).map_or_else(|| Shim::start(run_tag), Ok)?;
    let id = shim.process.id();
    let report = shim.tether.write_all(&order).and_then(|()| {
        cancel.hold(id, shim.tether);
        Finished::read(&mut shim.answers)
    });
    match (report, cancel.release(id)) {
        (Ok(finished), Some(tether)) if matches!(finished.exit, Exit::Code(_)) => {
            cancel.keep_idle(Shim { tether, ..shim });
            Ok(finished)
        }
        (Ok(finished), tether) => {
            drop(tether);
            shim.process.wait().map(|_| finished)
        }
        (Err(_), _) => Ok(Finished::silent(bury(shim.process, &mark)?, began.elapsed())),
    }
}

#[derive(Debug)]
struct Shim {
    process: Child,
    run_tag: Option<RunTag>,
    tether: PipeWriter,
    answers: BufReader<PipeReader>,
}

impl Shim {
    fn start(run_tag: Option<&RunTag>) -> io::Result<Self> {
        let ((stdin, tether), (answers, stdout)) = (io::pipe()?, io::pipe()?);
        let process = launch::shim(None, run_tag, stdin.into(), stdout.into())?;
        Ok(Self { process, run_tag: run_tag.cloned(), tether, answers: BufReader::new(answers) })
    }

    fn dismiss(mut self) {
        drop(self.tether);
        _ = self.process.wait();
    }
}

/// Cleans up after a shim that gave no report. The signal that killed it counts as the command's.
fn bury(mut shim: Child, mark: &Mark) -> io::Result<Exit> {
    mark.end_orphans(Some(&shim));
    let status = shim.wait()?;
    let failure = || io::Error::other(format!("the shim gave no outcome ({status})"));
    status.signal().map(Exit::Signal).ok_or_else(failure)
}

impl Finished {
    fn silent(exit: Exit, elapsed: Duration) -> Self {
        Self { exit, elapsed, output: String::new() }
    }

    fn read(answers: &mut impl BufRead) -> io::Result<Self> {
        let mut header = String::new();
        answers.read_line(&mut header)?;
        let (Outcome { exit, elapsed, .. }, length) = serde_json::from_str(&header)?;
        let mut output = vec![0; length];
        answers.read_exact(&mut output)?;
        Ok(Self { exit, elapsed, output: String::from_utf8_lossy(&output).into_owned() })
    }
}

/// Ends every [`run`] that was given this value or a clone of it, now or later.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<CancelPipes>>);

#[derive(Debug, Default)]
struct CancelPipes {
    cut: bool,
    by_shim: BTreeMap<u32, PipeWriter>,
    idle: Vec<Shim>,
}

impl Drop for CancelPipes {
    fn drop(&mut self) {
        self.idle.drain(..).for_each(Shim::dismiss);
    }
}

impl Cancel {
    pub fn cancel(&self) {
        *self.tethers() = CancelPipes { cut: true, by_shim: BTreeMap::new(), idle: Vec::new() };
    }

    pub fn is_cancelled(&self) -> bool {
        self.tethers().cut
    }

    fn hold(&self, shim: u32, tether: PipeWriter) {
        let mut tethers = self.tethers();
        if !tethers.cut {
            tethers.by_shim.insert(shim, tether);
        }
    }

    fn release(&self, shim: u32) -> Option<PipeWriter> {
        self.tethers().by_shim.remove(&shim)
    }

    fn keep_idle(&self, shim: Shim) {
        let mut tethers = self.tethers();
        if tethers.idle.len() < IDLE_SHIMS {
            return tethers.idle.push(shim);
        }
        drop(tethers);
        shim.dismiss();
    }

    fn idle_shim(&self, run_tag: Option<&RunTag>) -> Option<Shim> {
        let mut shim = self.tethers().idle.pop_if(|shim| shim.run_tag.as_ref() == run_tag)?;
        matches!(shim.process.try_wait(), Ok(None)).then_some(shim)
    }

    fn tethers(&self) -> MutexGuard<'_, CancelPipes> {
        crate::sys::sync::locked(&self.0)
    }
}
