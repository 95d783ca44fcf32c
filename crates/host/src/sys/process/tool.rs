//! Trusted tools such as git, run without a shim.
//!
//! Each has its own process group, so Ctrl-C reaches the supervisor alone and never cuts a tool
//! off halfway through a write.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::pipe::{self, PipeReader};
use super::platform;
use super::stopwatch::{READING_INTERVAL, Stopwatch};

/// Time for a tool to finish by itself, and again for git to remove its lock files after TERM.
const GRACE: Duration = Duration::from_secs(1);
/// How often to poll for a tool's exit where the system has no descriptor for it.
const EXIT_POLL: Duration = Duration::from_millis(2);
/// How much of a long-lived tool's standard error is kept, to quote if it ends early.
const STDERR_TAIL_BYTES: usize = 16 << 10;

/// Runs `command` on `input`, and returns its output as soon as it has exited.
///
/// Past `timeout` its group is ended, and the error is [`ErrorKind::TimedOut`].
pub fn capture(
    command: &mut Command,
    input: &[u8],
    timeout: Option<Duration>,
) -> io::Result<Output> {
    let limit = timeout.unwrap_or(Duration::MAX);
    let output = capture_once(command, input, limit)?;
    // A terminal signal can reach a tool only in the instant before it leaves our group. So the
    // tool has not run yet, and it is safe to start it again.
    match output.status.signal() {
        Some(libc::SIGINT | libc::SIGHUP) => capture_once(command, input, limit),
        _ => Ok(output),
    }
}

fn capture_once(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let mut tool = Tool::spawn(command)?;
    if !tool.finish(input, limit)? {
        let message = format!("`{}` did not finish within {limit:?}", tool.name);
        return Err(io::Error::new(ErrorKind::TimedOut, message));
    }
    Ok(Output {
        status: tool.child.wait()?,
        stdout: mem::take(&mut tool.output).into(),
        stderr: mem::take(&mut tool.errors).into(),
    })
}

/// A long-lived tool that answers requests, such as `git cat-file --batch`.
///
/// Once the tool has ended, each method fails with an error that quotes its standard error.
pub struct Coprocess(Tool);

impl Coprocess {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        Tool::spawn(command).map(Self)
    }

    /// Sends input of any size. Output that arrives meanwhile is buffered for the next read.
    pub fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.0.write_input(&mut bytes);
        while !bytes.is_empty() {
            if self.0.stdin.is_none() || self.0.exited {
                return Err(self.early_exit_error(ErrorKind::BrokenPipe));
            }
            self.exchange(&mut bytes)?;
        }
        Ok(())
    }

    /// The next line, without its newline.
    pub fn read_line(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read_until(b'\n')?).into_owned())
    }

    /// The bytes before the next `end`, which is dropped.
    pub fn read_until(&mut self, end: u8) -> io::Result<Vec<u8>> {
        let mut searched = 0;
        loop {
            if let Some(at) = self.0.output.range(searched..).position(|&byte| byte == end) {
                let mut line = self.read_exact(searched + at + 1)?;
                line.pop();
                return Ok(line);
            }
            searched = self.0.output.len();
            self.receive()?;
        }
    }

    pub fn read_exact(&mut self, count: usize) -> io::Result<Vec<u8>> {
        while self.0.output.len() < count {
            self.receive()?;
        }
        let mut bytes = vec![0; count];
        io::Read::read_exact(&mut self.0.output, &mut bytes)?;
        Ok(bytes)
    }

    fn receive(&mut self) -> io::Result<()> {
        if !self.0.stdout.is_open() || self.0.exited {
            return Err(self.early_exit_error(ErrorKind::UnexpectedEof));
        }
        self.exchange(&mut &[][..])
    }

    fn exchange(&mut self, input: &mut &[u8]) -> io::Result<()> {
        self.0.exchange(input, Duration::MAX)?;
        self.0.errors.drain(..self.0.errors.len().saturating_sub(STDERR_TAIL_BYTES));
        Ok(())
    }

    fn early_exit_error(&mut self, kind: ErrorKind) -> io::Error {
        _ = self.0.finish(&[], GRACE);
        let stderr = String::from_utf8_lossy(self.0.errors.make_contiguous());
        io::Error::new(kind, format!("`{}` ended early: {}", self.0.name, stderr.trim()))
    }
}

impl Drop for Coprocess {
    fn drop(&mut self) {
        _ = self.0.finish(&[], GRACE);
    }
}

/// A child with all three streams piped. Dropping it ends it if need be, and reaps it.
struct Tool {
    name: String,
    child: Child,
    exit_fd: Option<OwnedFd>,
    exited: bool,
    stdin: Option<ChildStdin>,
    stdout: PipeReader,
    stderr: PipeReader,
    output: VecDeque<u8>,
    errors: VecDeque<u8>,
}

impl Tool {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        let name = command.get_program().display().to_string();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot run `{name}`: {error}"))
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other(format!("`{name}` was started without its pipes")));
        };
        rustix::io::ioctl_fionbio(&stdin, true)?;
        Ok(Self {
            name,
            exit_fd: platform::exit_fd(Pid::from_child(&child)),
            exited: false,
            child,
            stdin: Some(stdin),
            stdout: PipeReader::new(stdout)?,
            stderr: PipeReader::new(stderr)?,
            output: VecDeque::new(),
            errors: VecDeque::new(),
        })
    }

    /// Sends `input`, closes standard input, and returns whether the tool exited within `limit`.
    fn finish(&mut self, mut input: &[u8], limit: Duration) -> io::Result<bool> {
        let mut clock = Stopwatch::start();
        while !self.exited && clock.elapsed() < limit {
            if input.is_empty() {
                self.stdin = None;
            }
            self.exchange(&mut input, limit.saturating_sub(clock.elapsed()).min(READING_INTERVAL))?;
        }
        Ok(self.exited)
    }

    /// Waits up to `timeout` for the tool to read, write or exit, and handles each of those.
    fn exchange(&mut self, input: &mut &[u8], timeout: Duration) -> io::Result<()> {
        let stdin = self.stdin.as_ref().filter(|_| !input.is_empty());
        let mut fds = Vec::from_iter(self.exit_fd.iter().map(|fd| PollFd::new(fd, PollFlags::IN)));
        fds.extend(stdin.map(|fd| PollFd::new(fd, PollFlags::OUT)));
        fds.extend(self.stdout.interest().into_iter().chain(self.stderr.interest()));
        let tick = if self.exit_fd.is_some() { Duration::MAX } else { EXIT_POLL };
        pipe::wait(&mut fds, timeout.min(tick))?;

        self.write_input(input);
        // Not reaped yet, so that its process group id cannot be reused.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.exited = waitid(WaitId::Pid(Pid::from_child(&self.child)), peek)?.is_some();
        let read = if self.exited { PipeReader::read_rest } else { PipeReader::read };
        self.output.extend(read(&mut self.stdout));
        self.errors.extend(read(&mut self.stderr));
        Ok(())
    }

    /// Writes what the pipe accepts now, and advances `input`. It is no error if the tool has
    /// stopped reading.
    fn write_input(&mut self, input: &mut &[u8]) {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !input.is_empty()) else { return };
        match stdin.write(input).map_err(|error| error.kind()) {
            Ok(count) => *input = &input[count..],
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => self.stdin = None,
        }
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        if !self.exited {
            let group = Pid::from_child(&self.child);
            _ = kill_process_group(group, Signal::TERM);
            _ = kill_process_group(group, Signal::CONT);
            _ = self.finish(&[], GRACE);
            _ = kill_process_group(group, Signal::KILL);
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}
