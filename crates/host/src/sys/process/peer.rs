//! Runs another dualloop process. It manages its own limits and children, so it needs no shim.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output};

use camino::Utf8Path;
use rustix::process::{Pid, Signal, kill_process};

use super::{capture, inherit, platform};

/// A dualloop process in its own session, which keeps running if this process is killed.
pub(crate) struct Peer(Child);

pub(super) fn command(arguments: &[&str], cwd: &Utf8Path) -> io::Result<Command> {
    let mut command = Command::new(platform::own_program()?);
    command.arg0("dualloop").args(arguments).current_dir(cwd);
    Ok(command)
}

impl Peer {
    pub fn start(arguments: &[&str], cwd: &Utf8Path, input: File, log: File) -> io::Result<Self> {
        let mut command = command(arguments, cwd)?;
        inherit::without_terminal(&mut command);
        command.stdin(input).stdout(log.try_clone()?).stderr(log).spawn().map(Self)
    }

    /// Runs dualloop to completion. Colours are off, since a program reads the output.
    pub fn call(arguments: &[&str], cwd: &Utf8Path) -> io::Result<Output> {
        capture(command(arguments, cwd)?.env("NO_COLOR", "1"), &[], None)
    }

    pub fn ended(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    pub fn ask_to_stop(&mut self) {
        // Until it is reaped, its pid cannot be reused.
        if matches!(self.ended(), Ok(None)) {
            _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        }
    }
}
