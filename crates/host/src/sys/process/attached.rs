//! Attached commands, which end with their supervisor and leave nothing on disk.
//!
//! The shim's standard input is its control pipe. When that closes, the shim ends the command.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::mark::Mark;
use super::spec::ShimRequest;
use super::{Exit, JobOutcome, RunTag, Spec, launch};

/// How many idle shims are kept for reuse, since starting one costs more than a small check does.
const IDLE_SHIMS: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub exit: Exit,
    pub elapsed: Duration,
    /// Standard output and standard error, in order. From the middle of a long output, only the
    /// lines that may belong to a test report are kept.
    pub output: String,
}

/// Runs a command under a shim, and returns when it and all of its descendants are gone.
pub fn run(spec: &Spec, cancel: &Cancel) -> io::Result<Finished> {
    if cancel.is_cancelled() {
        return Ok(Finished::silent(Exit::Cancelled, Duration::ZERO));
    }
    let began = Instant::now();
    let mark = Mark::fresh();
    let request = ShimRequest::encode(Spec { merge_output: true, ..spec.clone() }, mark.clone())?;
    let run_tag = spec.run_tag.as_ref();
    let mut shim = cancel.idle_shim(run_tag).map_or_else(|| Shim::start(run_tag), Ok)?;
    let id = shim.process.id();
    let report = shim.control.write_all(&request).and_then(|()| {
        cancel.hold(id, shim.control);
        Finished::read(&mut shim.responses)
    });
    match (report, cancel.release(id)) {
        (Ok(finished), Some(control)) if matches!(finished.exit, Exit::Code(_)) => {
            cancel.keep_idle(Shim { control, ..shim });
            Ok(finished)
        }
        (Ok(finished), control) => {
            drop(control);
            shim.process.wait().map(|_| finished)
        }
        (Err(_), _) => {
            Ok(Finished::silent(clean_up_dead_shim(shim.process, &mark)?, began.elapsed()))
        }
    }
}

#[derive(Debug)]
struct Shim {
    process: Child,
    run_tag: Option<RunTag>,
    control: PipeWriter,
    responses: BufReader<PipeReader>,
}

impl Shim {
    fn start(run_tag: Option<&RunTag>) -> io::Result<Self> {
        let ((stdin, control), (responses, stdout)) = (io::pipe()?, io::pipe()?);
        let process = launch::shim(None, run_tag, stdin.into(), stdout.into())?;
        Ok(Self {
            process,
            run_tag: run_tag.cloned(),
            control,
            responses: BufReader::new(responses),
        })
    }

    fn shut_down(mut self) {
        drop(self.control);
        _ = self.process.wait();
    }
}

/// Cleans up after a shim that gave no report. The signal that killed it counts as the command's.
fn clean_up_dead_shim(mut shim: Child, mark: &Mark) -> io::Result<Exit> {
    mark.end_orphans(Some(&shim));
    let status = shim.wait()?;
    let failure = || io::Error::other(format!("the shim gave no outcome ({status})"));
    status.signal().map(Exit::Signal).ok_or_else(failure)
}

impl Finished {
    fn silent(exit: Exit, elapsed: Duration) -> Self {
        Self { exit, elapsed, output: String::new() }
    }

    fn read(responses: &mut impl BufRead) -> io::Result<Self> {
        let mut header = String::new();
        responses.read_line(&mut header)?;
        let (JobOutcome { exit, elapsed, .. }, length) = serde_json::from_str(&header)?;
        let mut output = vec![0; length];
        responses.read_exact(&mut output)?;
        Ok(Self { exit, elapsed, output: String::from_utf8_lossy(&output).into_owned() })
    }
}

/// Ends every [`run`] that was given this value or a clone of it, now or later.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<CancelPipes>>);

#[derive(Debug, Default)]
struct CancelPipes {
    cancelled: bool,
    by_shim: BTreeMap<u32, PipeWriter>,
    idle: Vec<Shim>,
}

impl Drop for CancelPipes {
    fn drop(&mut self) {
        self.idle.drain(..).for_each(Shim::shut_down);
    }
}

impl Cancel {
    pub fn cancel(&self) {
        *self.pipes() = CancelPipes { cancelled: true, by_shim: BTreeMap::new(), idle: Vec::new() };
    }

    pub fn is_cancelled(&self) -> bool {
        self.pipes().cancelled
    }

    fn hold(&self, shim: u32, control: PipeWriter) {
        let mut pipes = self.pipes();
        if !pipes.cancelled {
            pipes.by_shim.insert(shim, control);
        }
    }

    fn release(&self, shim: u32) -> Option<PipeWriter> {
        self.pipes().by_shim.remove(&shim)
    }

    fn keep_idle(&self, shim: Shim) {
        let mut pipes = self.pipes();
        if pipes.idle.len() < IDLE_SHIMS {
            return pipes.idle.push(shim);
        }
        drop(pipes);
        shim.shut_down();
    }

    fn idle_shim(&self, run_tag: Option<&RunTag>) -> Option<Shim> {
        let mut shim = self.pipes().idle.pop_if(|shim| shim.run_tag.as_ref() == run_tag)?;
        matches!(shim.process.try_wait(), Ok(None)).then_some(shim)
    }

    fn pipes(&self) -> MutexGuard<'_, CancelPipes> {
        crate::sys::sync::locked(&self.0)
    }
}
