//! Inside the shim: runs one command within its limits, then ends all that it started.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, path};

use camino::Utf8PathBuf;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXFSZ};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::log::Sink;
use super::pipe::{self, PipeReader};
use super::spec::ShimRequest;
use super::stall::StallWatch;
use super::stopwatch::{READING_INTERVAL, Stopwatch};
use super::{Exit, JobOutcome, Spec, platform};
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

/// Runs the requested command, and returns when its last process is gone. Any event on `control`
/// cancels it.
pub fn supervise<'a>(
    request: io::Result<ShimRequest>,
    control: BorrowedFd<'a>,
    stdout: &'a mut dyn Sink,
    stderr: &'a mut dyn Sink,
) -> JobOutcome {
    let began = Instant::now();
    let (exit, disk_was_full) =
        match request.and_then(|request| Tree::spawn(&request, control, stdout, stderr)) {
            Ok(tree) => tree.run_to_end(),
            Err(error) => (Exit::NotStarted(error.to_string()), false),
        };
    JobOutcome { exit, elapsed: began.elapsed(), disk_was_full }
}

/// A running command and its descendants.
struct Tree<'a> {
    /// The command itself, which leads its own process group.
    root: Pid,
    root_exit: Option<Exit>,
    has_children: bool,
    clock: Stopwatch,
    timeout: Duration,
    stall: Option<StallWatch>,
    streams: Vec<(PipeReader, &'a mut dyn Sink)>,
    signals: SignalDelivery<UnixStream, SignalOnly>,
    /// The descriptor that cancels the command. `None` once it has done so.
    control: Option<BorrowedFd<'a>>,
    shutting_down: bool,
    folder: Utf8PathBuf,
    /// The command printed while the disk was full, so its error message may be missing from the
    /// log.
    printed_on_full_disk: bool,
}

impl<'a> Tree<'a> {
    fn spawn(
        request: &ShimRequest,
        control: BorrowedFd<'a>,
        stdout: &'a mut dyn Sink,
        stderr: &'a mut dyn Sink,
    ) -> io::Result<Self> {
        let spec = &request.spec;
        platform::become_shim()?;
        let (wake_reader, wake_writer) = UnixStream::pair()?;
        // SIGXFSZ is caught so that a log past the file size limit is only a failed write.
        let caught = SHUTDOWN_SIGNALS.into_iter().chain([SIGCHLD, SIGXFSZ]);
        let signals = SignalDelivery::with_pipe(wake_reader, wake_writer, SignalOnly, caught)?;

        let (reader, out) = io::pipe()?;
        let mut streams = vec![(PipeReader::new(reader)?, stdout)];
        let err = if spec.merge_output {
            out.try_clone()?
        } else {
            let (reader, err) = io::pipe()?;
            streams.push((PipeReader::new(reader)?, stderr));
            err
        };
        let mut command = command_for(spec)?;
        command.env(request.mark.variable(), "1").stdout(out).stderr(err);
        let root = command.spawn().map_err(|error| {
            let (program, cwd) = (command.get_program().display(), &spec.cwd);
            io::Error::other(if cwd.is_dir() {
                format!("cannot run `{program}`: {error}")
            } else {
                format!("cannot run `{program}`: there is no folder {cwd}")
            })
        })?;
        Ok(Self {
            root: Pid::from_child(&root),
            root_exit: None,
            has_children: true,
            clock: Stopwatch::start(),
            timeout: spec.timeout,
            stall: spec.stall.map(|limit| StallWatch::new(limit, spec)),
            streams,
            signals,
            control: Some(control),
            shutting_down: false,
            folder: spec.cwd.clone(),
            printed_on_full_disk: false,
        })
    }

    /// Returns the command's exit, and whether a full disk may have affected its work.
    fn run_to_end(mut self) -> (Exit, bool) {
        let mut exit = self.watch();
        if was_ended_from_outside(&exit) && self.shutdown_follows() {
            exit = Exit::Cancelled;
        }
        self.end(if self.root_exit.is_some() { LEFTOVER_GRACE } else { GRACE });
        for (reader, sink) in &mut self.streams {
            sink.record(reader.read_rest());
        }
        let failed_on_full_disk = self.printed_on_full_disk && exit != Exit::Code(0);
        (exit, failed_on_full_disk || disk::is_full(&self.folder))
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
        }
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
        platform::signal_descendants(self.root, &[Signal::TERM, Signal::CONT]);
        let asked = Instant::now();
        while !self.is_gone() && asked.elapsed() < grace + KILL_TIMEOUT {
            if asked.elapsed() >= grace {
                platform::kill_descendants(self.root);
            }
            self.poll_events(KILL_POLL);
        }
    }

    fn is_gone(&self) -> bool {
        !self.has_children && !platform::has_unadopted_descendants(self.root)
    }

    /// Waits up to `timeout` for output, an exit, a signal or a cancel, and handles each.
    fn poll_events(&mut self, timeout: Duration) {
        let mut fds = vec![PollFd::new(self.signals.get_read(), PollFlags::IN)];
        fds.extend(self.control.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        fds.extend(self.streams.iter().filter_map(|(reader, _)| reader.interest()));
        // Should poll ever fail, going round again still enforces the limits.
        _ = pipe::wait(&mut fds, timeout);
        let mut fired = fds.iter().map(|fd| !fd.revents().is_empty());
        let signalled = fired.next() == Some(true);
        self.control.take_if(|_| fired.next() == Some(true));

        for (reader, sink) in &mut self.streams {
            let bytes = reader.read();
            if !bytes.is_empty() {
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

fn command_for(spec: &Spec) -> io::Result<Command> {
    let (program, args) =
        spec.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let stdin = match &spec.stdin {
        Some(path) => File::open(path)
            .map_err(|error| io::Error::other(format!("cannot read {path}: {error}")))?
            .into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    for name in &spec.unset {
        command.env_remove(name);
    }
    command.args(args).envs(&spec.env).stdin(stdin);
    command.envs(spec.run_tag.iter().map(|run_tag| (run_tag.word(), "1")));
    command.current_dir(&spec.cwd).env("PWD", path::absolute(&spec.cwd)?);
    // In a group of its own, the command's `kill 0` spares the shim.
    command.process_group(0);
    #[cfg(target_os = "linux")]
    super::inherit::end_with_parent(&mut command);
    if let Some(writable) = &spec.writable {
        platform::confine(&mut command, writable, spec)?;
    }
    Ok(command)
}
