//! All terminal output. Results go to standard output, and the rest to standard error.
//!
//! While the [`stream`] is open, nothing else writes to standard output. A failed write is not
//! fatal: a closed pipe or terminal must not end a run.

pub mod actions;
pub mod ask;
mod board;
pub mod calls;
mod comparison;
mod diff;
mod log;
mod monitor;
mod plan_outline;
mod report;
mod spinner;
pub mod stream;
mod styled;
mod verdict;

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dualloop_host::{Error, Result};

pub use self::comparison::comparison;
pub use self::diff::diff;
pub use self::log::line;
pub use self::monitor::Monitor;
pub use self::plan_outline::{Detail, Took, plan_outline};
pub use self::report::{closing, commands, escalations, packet, status};
pub use self::spinner::Spinner;
pub use self::styled::{Styled, Tone};
pub use self::verdict::verdict;
use crate::exit::Exit;

static HAS_READER: AtomicBool = AtomicBool::new(true);
static IS_RESERVED: AtomicBool = AtomicBool::new(false);
static WRITE_ERROR: OnceLock<std::io::Error> = OnceLock::new();

/// Without a terminal, how often something that still runs is named again.
const REMINDER: Duration = Duration::from_secs(60);

/// Whether standard error can show lines that are redrawn.
fn can_redraw() -> bool {
    std::io::stderr().is_terminal() && !console::is_dumb()
}

/// Sends all later text to standard error, since a program reads what is on standard output.
pub fn reserve_stdout() {
    IS_RESERVED.store(true, Ordering::Relaxed);
}

pub fn print(text: &Styled) {
    let bytes = text.as_str().as_bytes();
    let printed = match stream::is_open() || IS_RESERVED.load(Ordering::Relaxed) {
        true => anstream::stderr().write_all(bytes),
        false => anstream::stdout().write_all(bytes),
    };
    HAS_READER.fetch_and(printed.is_ok(), Ordering::Relaxed);
}

/// False once a `print` has failed, which means that the reader has gone.
pub fn has_reader() -> bool {
    HAS_READER.load(Ordering::Relaxed)
}

pub fn print_json(value: &impl serde::Serialize) {
    if let Ok(json) = serde_json::to_string_pretty(value) {
        write_stdout((json + "\n").as_bytes());
    }
}

/// Prints bytes unchanged to a file or a pipe, and with control characters removed to a terminal.
pub fn print_bytes(bytes: &[u8]) {
    if std::io::stdout().is_terminal() || stream::is_open() {
        print(Styled::default().plain(&String::from_utf8_lossy(bytes)));
    } else {
        write_stdout(bytes);
    }
}

fn write_stdout(bytes: &[u8]) {
    let mut stdout = std::io::stdout();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        _ = WRITE_ERROR.set(error);
    }
}

/// Fails if machine-readable output was cut short, as a patch is on a full disk.
pub fn check_write_error() -> Result<()> {
    WRITE_ERROR.get().map_or(Ok(()), |error| {
        let source = std::io::Error::new(error.kind(), error.to_string());
        Err(Error::Io { action: "write to standard output".into(), source })
    })
}

pub fn info_styled(text: &Styled) {
    let _ = anstream::stderr().write_all(format!("{}\n", text.as_str()).as_bytes());
}

pub fn info(message: &str) {
    info_styled(Styled::default().plain(message));
}

pub fn warning(message: &str) {
    info_styled(Styled::default().add(Tone::Attention, "warning: ").plain(message));
}

pub fn error(message: &str) {
    info_styled(Styled::default().add(Tone::Bad, "error: ").plain(message));
    stream::error(message);
}

/// Shows the error, and returns the exit status for it.
pub fn report_error(error: &Error) -> Exit {
    match error {
        Error::Input(diagnostics) => {
            info(&diagnostics.to_string());
            stream::error(&diagnostics.to_string());
        }
        _ => self::error(&error.to_string()),
    }
    error.into()
}
