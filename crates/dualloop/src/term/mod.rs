//! All that is written to the terminal. Results go to standard output, the rest to standard error.
//!
//! While the [`stream`] is open, standard output is its alone.
//! A write that fails ends nothing: a closed pipe or terminal must not end a run.

pub mod actions;
pub mod ask;
mod board;
pub mod calls;
mod comparison;
mod log;
mod monitor;
mod picture;
mod report;
pub mod stream;
mod styled;

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use dualloop_host::{Error, Result};

pub use self::comparison::{comparison, diff};
pub use self::log::line;
pub use self::monitor::Monitor;
pub use self::picture::{Detail, picture};
pub use self::report::{closing, commands, escalations, status};
pub use self::styled::{Styled, Tone};
use crate::exit::Exit;

static IS_READ: AtomicBool = AtomicBool::new(true);
static UNDELIVERED: OnceLock<std::io::Error> = OnceLock::new();

pub fn print(text: &Styled) {
    let bytes = text.as_str().as_bytes();
    let printed = match stream::is_open() {
        true => anstream::stderr().write_all(bytes),
        false => anstream::stdout().write_all(bytes),
    };
    IS_READ.fetch_and(printed.is_ok(), Ordering::Relaxed);
}

/// False once a `print` has found that nobody reads it any more.
pub fn is_read() -> bool {
    IS_READ.load(Ordering::Relaxed)
}

pub fn print_json(value: &impl serde::Serialize) {
    if let Ok(json) = serde_json::to_string_pretty(value) {
        deliver((json + "\n").as_bytes());
    }
}

/// Exact for a program, and made safe for a terminal.
pub fn print_bytes(bytes: &[u8]) {
    if std::io::stdout().is_terminal() || stream::is_open() {
        print(Styled::default().plain(&String::from_utf8_lossy(bytes)));
    } else {
        deliver(bytes);
    }
}

fn deliver(bytes: &[u8]) {
    let mut stdout = std::io::stdout();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        _ = UNDELIVERED.set(error);
    }
}

/// Fails if a result for a program was cut short, as a patch is on a full disk.
pub fn check_delivery() -> Result<()> {
    UNDELIVERED.get().map_or(Ok(()), |error| {
        let source = std::io::Error::new(error.kind(), error.to_string());
        Err(Error::Io { action: "write to standard output".into(), source })
    })
}

pub fn tell_styled(text: &Styled) {
    let _ = anstream::stderr().write_all(format!("{}\n", text.as_str()).as_bytes());
}

pub fn tell(message: &str) {
    tell_styled(Styled::default().plain(message));
}

pub fn warning(message: &str) {
    tell_styled(Styled::default().add(Tone::Attention, "warning: ").plain(message));
}

pub fn error(message: &str) {
    tell_styled(Styled::default().add(Tone::Bad, "error: ").plain(message));
    stream::error(message);
}

/// Shows the error, and returns the exit status for it.
pub fn report_error(error: &Error) -> Exit {
    match error {
        Error::Input(diagnostics) => {
            tell(&diagnostics.to_string());
            stream::error(&diagnostics.to_string());
        }
        _ => self::error(&error.to_string()),
    }
    error.into()
}
