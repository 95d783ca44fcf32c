//! Starts a shim, which is this same program with a hidden first argument.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use camino::Utf8Path;

use super::{RunTag, inherit, platform};

pub(super) const SUBCOMMAND: &str = "__shim";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the `dualloop` binary, for a program such as a test whose own `main` does not call
/// [`shim_main`](super::shim_main). Only the first call counts.
pub fn use_shim_at(program: &Utf8Path) {
    PROGRAM.get_or_init(|| program.into());
}

/// Starts the shim for the job in `dir`, or an attached shim if there is no `dir`.
pub(super) fn shim(
    dir: Option<&Utf8Path>,
    run_tag: Option<&RunTag>,
    stdin: Stdio,
    stdout: Stdio,
) -> io::Result<Child> {
    let program = PROGRAM.get().cloned().map_or_else(platform::own_program, Ok)?;
    let mut command = Command::new(program);
    command.arg0("dualloop").arg(SUBCOMMAND).args(dir).args(run_tag.map(RunTag::word));
    command.stdin(stdin).stdout(stdout).stderr(Stdio::null());
    inherit::with_terminal_signals_blocked(|| command.spawn())
        .map_err(|error| io::Error::new(error.kind(), format!("cannot start a shim: {error}")))
}
