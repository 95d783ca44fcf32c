//! Starts a shim, which is this same program with a hidden first argument.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use camino::Utf8Path;

use super::{RunTag, Spec, inherit, platform};

pub(super) const SUBCOMMAND: &str = "__shim";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the `dualloop` binary, for a program such as a test whose own `main` does not call
/// [`shim_main`](super::shim_main). Only the first call counts.
pub fn use_shim_at(program: &Utf8Path) {
    PROGRAM.get_or_init(|| program.into());
}

/// Starts a shim that can run `spec`: that of the job in `dir`, or else an attached one.
pub(super) fn shim(
    dir: Option<&Utf8Path>,
    spec: &Spec,
    stdin: Stdio,
    stdout: Stdio,
) -> io::Result<Child> {
    let mut command = own_command(SUBCOMMAND)?;
    command.args(dir).args(spec.run_tag.as_ref().map(RunTag::word));
    let namespace = spec.namespace.as_ref().map_or(Ok(Stdio::null()), |it| it.handle())?;
    spawn(command.stdin(stdin).stdout(stdout).stderr(namespace))
        .map_err(|error| io::Error::new(error.kind(), format!("cannot start a shim: {error}")))
}

pub(super) fn own_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(PROGRAM.get().cloned().map_or_else(platform::own_program, Ok)?);
    command.arg0("dualloop").arg(subcommand);
    Ok(command)
}

pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    inherit::with_terminal_signals_blocked(|| command.spawn())
}
