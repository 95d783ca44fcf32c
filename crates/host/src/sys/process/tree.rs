//! Inside the shim: runs one command within its limits, then ends all that it started.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXFSZ};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::descendants::Descendants;
use super::log::Sink;
use super::pipe::{self, PipeReader};
use super::platform::Monitor;
use super::spec::ShimRequest;
use super::stall::StallWatch;
use super::stopwatch::{READING_INTERVAL, Stopwatch};
use super::write_back::write_back;
use super::{Exit, JobOutcome, start};
use crate::sys::disk;

/// The time between TERM and KILL, for a command that the shim ends.
const GRACE: Duration = Duration::from_secs(2);
/// The time between TERM and KILL, for the processes that a command leaves running when it exits.
const LEFTOVER_GRACE: Duration = Duration::from_millis(250);
/// A shutdown, or a kill of everything, may reach the command this long before it reaches the shim.
const SHUTDOWN_SPREAD: Duration = Duration::from_millis(250);
/// How long to keep sending KILL. A process that survives it belongs to another user or is stuck in
/// the kernel.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// How often to poll while processes are dying: not every exit sends us a signal.
const KILL_POLL: Duration = Duration::from_millis(10);

const SHUTDOWN_SIGNALS: [i32; 3] = [SIGTERM, SIGHUP, SIGINT];

/// A command that has ended, with the sinks that got its standard output and standard error.
pub struct Ended<'a, S> {
    pub outcome: JobOutcome,
    pub sinks: Vec<S>,
    /// The processes that it has left running, if it may.
    pub services: Option<Tree<'a, S>>,
}

/// Runs the requested command, and returns when its last process is gone, except for services. Any
/// event on `control` cancels it.
pub fn supervise<S: Sink>(
    request: io::Result<ShimRequest>,
    control: BorrowedFd<'_>,
    sinks: [S; 2],
) -> Ended<'_, S> {
    match request.and_then(|request| Tree::spawn(&request, control, sinks)) {
        Ok(tree) => tree.run_to_end(),
        Err(error) => {
            let (exit, elapsed) = (Exit::NotStarted(error.to_string()), Duration::ZERO);
            let outcome = JobOutcome { exit, elapsed, disk_was_full: false, denials: [].into() };
            Ended { outcome, sinks: Vec::new(), services: None }
        }
    }
}

/// A running command and its descendants.
pub struct Tree<'a, S> {
    /// The command itself, which leads its own process group.
    root: Pid,
    root_exit: Option<Exit>,
    has_children: bool,
    descendants: Descendants,
    clock: Stopwatch,
    timeout: Duration,
    stall: Option<StallWatch>,
    began: Instant,
    may_leave_services: bool,
    write_back: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// What a service prints has no sink.
    streams: Vec<(PipeReader, Option<S>)>,
    monitor: Option<Monitor>,
    signals: SignalDelivery<UnixStream, SignalOnly>,
    /// The descriptor that cancels the command. `None` once it has done so.
    control: Option<BorrowedFd<'a>>,
    shutting_down: bool,
    folder: Utf8PathBuf,
    /// The command printed while the disk was full, so its error message may be missing from the
    /// log.
    printed_on_full_disk: bool,
}

impl<'a, S: Sink> Tree<'a, S> {
    fn spawn(
        request: &ShimRequest,
        control: BorrowedFd<'a>,
        [stdout, stderr]: [S; 2],
    ) -> io::Result<Self> {
        let (spec, began) = (&request.spec, Instant::now());
        let descendants = Descendants::track(request.mark.variable())?;
        let (wake_reader, wake_writer) = UnixStream::pair()?;
        // SIGXFSZ is caught so that a log past the file size limit is only a failed write.
        let caught = SHUTDOWN_SIGNALS.into_iter().chain([SIGCHLD, SIGXFSZ]);
        let signals = SignalDelivery::with_pipe(wake_reader, wake_writer, SignalOnly, caught)?;

        let (reader, out) = io::pipe()?;
        let mut streams = vec![(PipeReader::new(reader)?, Some(stdout))];
        let err = if spec.merge_output {
            out.try_clone()?
        } else {
            let (reader, err) = io::pipe()?;
            streams.push((PipeReader::new(reader)?, Some(stderr)));
            err
        };
        let (root, monitor) = start::command(request, out, err)?;
        Ok(Self {
            root: Pid::from_child(&root),
            root_exit: None,
            has_children: true,
            descendants,
            clock: Stopwatch::start(),
            timeout: spec.timeout,
            stall: spec.stall.map(|limit| StallWatch::new(limit, spec)),
            began,
            may_leave_services: spec.may_leave_services,
            write_back: spec.write_back.clone(),
            streams,
            monitor,
            signals,
            control: Some(control),
            shutting_down: false,
            folder: spec.cwd.clone(),
            printed_on_full_disk: false,
        })
    }

    fn run_to_end(mut self) -> Ended<'a, S> {
        let mut exit = self.watch();
        if was_ended_from_outside(&exit) && self.shutdown_follows() {
            exit = Exit::Cancelled;
        }
        let has_services = self.may_leave_services && exit == Exit::Code(0) && self.stays_running();
        if !has_services {
            self.end(if self.root_exit.is_some() { LEFTOVER_GRACE } else { GRACE });
        }
        self.write_back();
        let mut sinks = Vec::new();
        for (reader, sink) in &mut self.streams {
            sink.iter_mut().for_each(|sink| sink.record(reader.read_rest()));
            sinks.extend(sink.take());
        }
        let failed_on_full_disk = self.printed_on_full_disk && exit != Exit::Code(0);
        let outcome = JobOutcome {
            exit,
            elapsed: self.began.elapsed(),
            disk_was_full: failed_on_full_disk || disk::is_full(&self.folder),
            denials: self.monitor.as_mut().map(Monitor::take_denials).unwrap_or_default(),
        };
        Ended { outcome, sinks, services: has_services.then_some(self) }
    }

    /// Whether a process outlives the command for longer than one that is just finishing would.
    fn stays_running(&mut self) -> bool {
        let began = Instant::now();
        while !self.is_gone() && began.elapsed() < LEFTOVER_GRACE {
            self.poll_events(KILL_POLL);
        }
        !self.is_gone()
    }

    /// Lets the services run until they exit or are cancelled, and then ends them.
    pub fn serve(mut self) {
        while !self.is_gone() && !self.shutting_down && self.control.is_some() {
            self.poll_events(READING_INTERVAL);
        }
        self.end(GRACE);
    }

    fn watch(&mut self) -> Exit {
        loop {
            match &self.root_exit {
                // A shutdown signals the command too, and its death is then not its own failure.
                Some(exit) if *exit == Exit::Code(0) || !self.shutting_down => return exit.clone(),
                _ if self.shutting_down || self.control.is_none() => return Exit::Cancelled,
                _ => {}
            }
            let until_timeout = self.timeout.saturating_sub(self.clock.elapsed());
            if until_timeout.is_zero() {
                return Exit::TimedOut;
            }
            let stall = self.stall.as_mut();
            let until_stall = stall.map_or(Duration::MAX, |it| it.time_left(&mut self.clock));
            if until_stall.is_zero() {
                return Exit::Stalled;
            }
            self.poll_events(until_timeout.min(until_stall).min(READING_INTERVAL));
            self.descendants.follow();
            self.write_back();
        }
    }

    fn write_back(&self) {
        // It fails for a link that is still in place, and any other failure is tried again.
        self.write_back.iter().for_each(|(link, target)| _ = write_back(link, target));
    }

    fn shutdown_follows(&mut self) -> bool {
        let began = Instant::now();
        while !self.shutting_down && began.elapsed() < SHUTDOWN_SPREAD {
            self.poll_events(SHUTDOWN_SPREAD.saturating_sub(began.elapsed()));
        }
        self.shutting_down
    }

    fn end(&mut self, grace: Duration) {
        if self.is_gone() {
            return;
        }
        // A stopped process acts on TERM only once it is continued.
        self.descendants.signal(self.root, &[Signal::TERM, Signal::CONT]);
        let asked = Instant::now();
        while !self.is_gone() && asked.elapsed() < grace + KILL_TIMEOUT {
            if asked.elapsed() >= grace {
                self.descendants.kill(self.root);
            }
            self.poll_events(KILL_POLL);
        }
    }

    fn is_gone(&mut self) -> bool {
        !self.has_children && !self.descendants.has_orphans()
    }

    /// Waits up to `timeout` for output, an exit, a signal or a cancel, and handles each.
    fn poll_events(&mut self, timeout: Duration) {
        let mut fds = vec![PollFd::new(self.signals.get_read(), PollFlags::IN)];
        fds.extend(self.control.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        let monitor = self.monitor.as_ref().and_then(Monitor::interest);
        let monitored = monitor.is_some().then_some(fds.len());
        fds.extend(monitor);
        fds.extend(self.streams.iter().filter_map(|(reader, _)| reader.interest()));
        // Should poll ever fail, going round again still enforces the limits.
        _ = pipe::wait(&mut fds, timeout);
        let calls = monitored.and_then(|position| fds.get(position)).map(PollFd::revents);
        let mut fired = fds.iter().map(|fd| !fd.revents().is_empty());
        let signalled = fired.next() == Some(true);
        self.control.take_if(|_| fired.next() == Some(true));
        if let Some((monitor, events)) = self.monitor.as_mut().zip(calls) {
            monitor.handle(events);
        }

        for (reader, sink) in &mut self.streams {
            let bytes = reader.read();
            if let Some(sink) = sink.as_mut().filter(|_| !bytes.is_empty()) {
                self.printed_on_full_disk |= disk::is_full(&self.folder);
                sink.record(bytes);
                self.stall.iter_mut().for_each(|stall| stall.note_output(&mut self.clock));
            }
        }
        if signalled {
            for signal in self.signals.pending() {
                self.shutting_down |= SHUTDOWN_SIGNALS.contains(&signal);
            }
            self.reap();
        }
    }

    fn reap(&mut self) {
        self.has_children = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.root && self.root_exit.is_none() => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    self.root_exit = status.exit_status().map(Exit::Code).or(signal);
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
    }
}

/// Whether a shutdown signal or KILL ended the command. A shell reports a child's signal as an exit
/// code of 128 plus the signal.
fn was_ended_from_outside(exit: &Exit) -> bool {
    let is = |signal| *exit == Exit::Signal(signal) || *exit == Exit::Code(128 + signal);
    SHUTDOWN_SIGNALS.into_iter().chain([SIGKILL]).any(is)
}
