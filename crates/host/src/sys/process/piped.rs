//! A program that is talked to line by line, from a process that itself runs under a shim. That shim
//! limits it, and ends whatever it leaves.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) struct Piped {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Piped {
    /// Starts the program, which shares our standard error.
    pub(crate) fn start(argv: &[String]) -> io::Result<Self> {
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        let mut child =
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, output })
    }

    pub(crate) fn send(&mut self, line: &str) -> io::Result<()> {
        self.child
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all([line, "\n"].concat().as_bytes())
    }

    /// The next line, or `None` once the program has closed its output.
    pub(crate) fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        Ok((self.output.read_until(b'\n', &mut line)? > 0).then_some(line))
    }

    /// Closes its input, and gives it this long to save its state and exit.
    pub(crate) fn close(mut self, patience: Duration) {
        drop(self.child.stdin.take());
        let began = Instant::now();
        while began.elapsed() < patience && matches!(self.child.try_wait(), Ok(None)) {
            thread::sleep(Duration::from_millis(10));
        }
    }
}
