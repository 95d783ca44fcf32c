//! Attached commands, which end with their supervisor and leave nothing on disk.
//!
//! The shim's standard input is its control pipe. When that closes, the shim ends the command.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::mark::Mark;
use super::spec::ShimRequest;
use super::{Cancel, Denial, Exit, JobOutcome, Mount, RunTag, Spec, launch, pipe};
use crate::sys::sync::locked;

/// How many idle shims are kept for reuse, since starting one costs more than a small check does.
const IDLE_SHIMS: usize = 2;

#[derive(Debug)]
pub struct Finished {
    pub exit: Exit,
    pub elapsed: Duration,
    /// Standard output and standard error, in order. From the middle of a long output, only the
    /// lines that may belong to a test report are kept.
    pub output: String,
    /// What was denied, if the command was monitored.
    pub denials: BTreeSet<Denial>,
    /// What it has left running, if it may.
    pub services: Option<Services>,
}

/// The processes that a command has left running. They are ended when this is dropped, or when the
/// supervisor dies.
#[derive(Debug)]
pub struct Services {
    shim: Option<Shim>,
    mark: Mark,
}

impl Services {
    pub fn are_running(&self) -> bool {
        // The shim has nothing more to say, so an event on its pipe is its exit.
        self.shim.as_ref().is_some_and(|shim| {
            let mut fds = [PollFd::new(shim.responses.get_ref(), PollFlags::IN)];
            pipe::wait(&mut fds, Duration::ZERO).is_ok() && fds[0].revents().is_empty()
        })
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        let Some(Shim { mut process, control, .. }) = self.shim.take() else { return };
        drop(control);
        if !process.wait().is_ok_and(|status| status.success()) {
            self.mark.end_orphans(None);
        }
    }
}

/// Runs a command under a shim, and returns when it and all of its descendants are gone, except for
/// services.
pub fn run(spec: &Spec, cancel: &Cancel) -> io::Result<Finished> {
    if cancel.is_cancelled() {
        return Ok(Finished::silent(Exit::Cancelled, Duration::ZERO));
    }
    let began = Instant::now();
    let mark = Mark::fresh();
    let request = ShimRequest::encode(Spec { merge_output: true, ..spec.clone() }, mark.clone())?;
    let mut shim = idle_shim(spec, cancel).map_or_else(|| Shim::start(spec), Ok)?;
    let id = shim.process.id();
    let report = shim.control.write_all(&request).and_then(|()| {
        cancel.hold(id, shim.control);
        Finished::read(&mut shim.responses)
    });
    match (report, cancel.release(id)) {
        (Ok((finished, true)), Some(control)) => {
            let services = Services { shim: Some(Shim { control, ..shim }), mark };
            Ok(Finished { services: Some(services), ..finished })
        }
        (Ok((finished, false)), Some(control)) if matches!(finished.exit, Exit::Code(_)) => {
            keep_idle(Shim { control, ..shim }, spec, cancel);
            Ok(finished)
        }
        (Ok((finished, _)), control) => {
            drop(control);
            shim.process.wait().map(|_| finished)
        }
        (Err(_), _) => {
            Ok(Finished::silent(clean_up_dead_shim(shim.process, &mark)?, began.elapsed()))
        }
    }
}

fn idle_shim(spec: &Spec, cancel: &Cancel) -> Option<Shim> {
    let fits = |shim: &mut Shim| shim.run_tag == spec.run_tag && shim.mounts == spec.mounts;
    let mut shim = match &spec.namespace {
        Some(namespace) => locked(&namespace.idle).take_if(fits),
        None => locked(&cancel.idle.0).pop_if(fits),
    }?;
    matches!(shim.process.try_wait(), Ok(None)).then_some(shim)
}

fn keep_idle(shim: Shim, spec: &Spec, cancel: &Cancel) {
    let surplus = match &spec.namespace {
        Some(namespace) => locked(&namespace.idle).replace(shim),
        None => {
            let idle = &mut *locked(&cancel.idle.0);
            idle.push(shim);
            (idle.len() > IDLE_SHIMS).then(|| idle.remove(0))
        }
    };
    surplus.into_iter().for_each(Shim::shut_down);
}

#[derive(Debug)]
pub(super) struct Shim {
    process: Child,
    run_tag: Option<RunTag>,
    /// The mounts of its first command, which it keeps.
    mounts: Vec<Mount>,
    control: PipeWriter,
    responses: BufReader<PipeReader>,
}

impl Shim {
    fn start(spec: &Spec) -> io::Result<Self> {
        let ((stdin, control), (responses, stdout)) = (io::pipe()?, io::pipe()?);
        Ok(Self {
            process: launch::shim(None, spec, stdin.into(), stdout.into())?,
            run_tag: spec.run_tag.clone(),
            mounts: spec.mounts.clone(),
            control,
            responses: BufReader::new(responses),
        })
    }

    pub(super) fn shut_down(mut self) {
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
        Self { exit, elapsed, output: String::new(), denials: BTreeSet::new(), services: None }
    }

    /// Reads a shim's report, and whether the command has left services.
    fn read(responses: &mut impl BufRead) -> io::Result<(Self, bool)> {
        let mut header = String::new();
        responses.read_line(&mut header)?;
        let (JobOutcome { exit, elapsed, denials, .. }, length, has_services) =
            serde_json::from_str(&header)?;
        let mut output = vec![0; length];
        responses.read_exact(&mut output)?;
        let output = String::from_utf8_lossy(&output).into_owned();
        Ok((Self { exit, elapsed, output, denials, services: None }, has_services))
    }
}

/// The shims that are kept for reuse.
#[derive(Debug, Default)]
pub(super) struct IdleShims(Mutex<Vec<Shim>>);

impl Drop for IdleShims {
    fn drop(&mut self) {
        locked(&self.0).drain(..).for_each(Shim::shut_down);
    }
}
