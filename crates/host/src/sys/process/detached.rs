//! Starts another dualloop process that outlives this one, even if all of our descendants are
//! killed.
//!
//! It is started through an intermediate process, which passes on its exit status. Once that status
//! is no longer needed, the intermediate is killed and the system adopts the process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::process::{Child, ExitCode, ExitStatus, Stdio};

use camino::Utf8Path;

use super::{inherit, peer};

const SUBCOMMAND: &str = "__detach";

/// A handle to the process. Dropping it leaves the process running.
pub(crate) struct Detached {
    intermediate: Child,
    pub pid: Option<i32>,
}

impl Detached {
    pub fn start(arguments: &[&str], cwd: &Utf8Path, log: File) -> io::Result<Self> {
        let mut command = peer::command(&[&[SUBCOMMAND], arguments].concat(), cwd)?;
        inherit::without_terminal(&mut command);
        let mut intermediate =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
        let first_line =
            intermediate.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next());
        Ok(Self { intermediate, pid: first_line.and_then(|line| line.ok()?.parse().ok()) })
    }

    pub fn ended(&mut self) -> io::Result<Option<ExitStatus>> {
        self.intermediate.try_wait()
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        _ = self.intermediate.kill();
        _ = self.intermediate.wait();
    }
}

/// Runs the intermediate process, if this process was started as one.
pub fn detach_main() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (_, arguments) = arguments.split_first().filter(|(first, _)| *first == SUBCOMMAND)?;
    let run_child = || {
        let log = io::stderr().as_fd().try_clone_to_owned()?;
        let mut child = peer::command(&[], ".".into())?.args(arguments).stdout(log).spawn()?;
        writeln!(io::stdout(), "{}", child.id())?;
        child.wait()
    };
    let code = run_child()
        .inspect_err(|error| _ = writeln!(io::stderr(), "cannot start dualloop: {error}"));
    let code = code.ok().and_then(|status| u8::try_from(status.code()?).ok());
    Some(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
