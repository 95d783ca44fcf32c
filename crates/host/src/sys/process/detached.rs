//! Another dualloop that is to outlive us, even if someone ends all of our descendants.
//!
//! It is started through a go-between, which passes on its exit status. Once we no longer care for
//! that, the go-between is killed, and the system adopts it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::process::{Child, ExitCode, ExitStatus, Stdio};

use camino::Utf8Path;

use super::{inherit, peer};

const SUBCOMMAND: &str = "__detach";

/// Dropping it lets the process go.
pub(crate) struct Detached {
    go_between: Child,
    pub pid: Option<i32>,
}

impl Detached {
    pub fn start(arguments: &[&str], cwd: &Utf8Path, log: File) -> io::Result<Self> {
        let mut command = peer::command(&[&[SUBCOMMAND], arguments].concat(), cwd)?;
        inherit::without_terminal(&mut command);
        let mut go_between =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
        let first_line =
            go_between.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next());
        Ok(Self { go_between, pid: first_line.and_then(|line| line.ok()?.parse().ok()) })
    }

    pub fn ended(&mut self) -> io::Result<Option<ExitStatus>> {
        self.go_between.try_wait()
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        _ = self.go_between.kill();
        _ = self.go_between.wait();
    }
}

/// Acts as the go-between, if this process was started as one.
pub fn detach_main() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (_, arguments) = arguments.split_first().filter(|(first, _)| *first == SUBCOMMAND)?;
    let see_out = || {
        let log = io::stderr().as_fd().try_clone_to_owned()?;
        let mut child = peer::command(&[], ".".into())?.args(arguments).stdout(log).spawn()?;
        writeln!(io::stdout(), "{}", child.id())?;
        child.wait()
    };
    let code =
        see_out().inspect_err(|error| _ = writeln!(io::stderr(), "cannot start dualloop: {error}"));
    let code = code.ok().and_then(|status| u8::try_from(status.code()?).ok());
    Some(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
