//! Process control on other Unix systems. Untested on macOS.

use std::collections::BTreeSet;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};

pub(in crate::sys::process) use crate::sys::process::descendants::Listed as NativeProcess;
use crate::sys::process::{Denial, Mount, Overlay, Spec};

const NO_SANDBOX: &str = "only Linux has Landlock";

pub fn sandbox() -> Result<String, &'static str> {
    Err(NO_SANDBOX)
}

pub fn confine(_command: &mut Command, _: &[Utf8PathBuf], _: &Spec) -> io::Result<()> {
    Err(io::Error::other(NO_SANDBOX))
}

pub fn mount_overlays(_: &[Overlay]) -> io::Result<()> {
    Err(io::Error::other(NO_SANDBOX))
}

pub fn with_mounts<T>(
    _: BorrowedFd,
    _: &[Mount],
    _: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    Err(io::Error::other(NO_SANDBOX))
}

/// There is none, since nothing is denied without a sandbox.
pub enum Monitor {}

impl Monitor {
    pub fn attach(_command: &mut Command, _: &Spec) -> io::Result<Self> {
        Err(io::Error::other(NO_SANDBOX))
    }

    pub fn begin(&mut self) {
        match *self {}
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        match *self {}
    }

    pub fn handle(&mut self, _: PollFlags) {
        match *self {}
    }

    pub fn take_denials(&mut self) -> BTreeSet<Denial> {
        match *self {}
    }
}

pub fn end_with_parent(_command: &mut Command) {}

pub fn own_program() -> io::Result<PathBuf> {
    env::current_exe()
}

/// Runs the `mkfifo` program, since rustix has no `mkfifo` on macOS.
pub fn make_fifo(path: &Utf8Path) -> io::Result<()> {
    let output =
        Command::new("/usr/bin/mkfifo").args(["-m", "600", "--", path.as_str()]).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
}

pub fn exit_fd(_child: Pid) -> Option<OwnedFd> {
    None
}

pub fn arguments_of_ancestors() -> Vec<Vec<String>> {
    Vec::new()
}

/// There is none, since only Linux gives orphans to a shim.
pub enum Adopter {}

impl Adopter {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn signal(&self, _: Pid, _: &[Signal]) {
        match *self {}
    }

    pub fn kill_children(&self) {
        match *self {}
    }
}
