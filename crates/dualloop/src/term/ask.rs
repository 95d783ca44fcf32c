//! Interactive prompts. They are drawn on standard error, and only on a terminal.
//!
//! Esc and Ctrl-C restore the terminal, and come back as [`Error::Cancelled`].

use std::io::{self, IsTerminal};

use dualloop_core::text::one_line;
use dualloop_host::{Error, Result};
use inquire::{InquireError, Select};

const PAGE: usize = 12;
const MAX_LABEL: usize = 200;

/// Whether a question would be seen, and could be answered.
pub fn is_interactive() -> bool {
    !super::stream::is_open()
        && io::stdin().is_terminal()
        && io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Asks the user to choose an option, and returns its index. The echo of the choice omits whatever
/// follows two spaces in the option.
pub fn select(question: &str, options: &[String], default: usize) -> Result<usize> {
    let safe = |option: &String| dualloop_core::text::printable(option);
    Select::new(question, options.iter().map(safe).collect())
        .with_starting_cursor(default)
        .with_page_size(PAGE)
        .with_help_message("↑↓ to move, Enter to choose, type to filter, Esc to cancel")
        .with_formatter(&|chosen| {
            one_line(chosen.value.split("  ").next().unwrap_or_default(), MAX_LABEL)
        })
        .raw_prompt()
        .map(|chosen| chosen.index)
        .map_err(unanswered)
}

fn unanswered(error: InquireError) -> Error {
    match error {
        InquireError::OperationCanceled => Error::Cancelled,
        InquireError::OperationInterrupted => {
            // The cursor is still on the question's last line.
            super::info("");
            Error::Cancelled
        }
        other => Error::Io { action: "ask a question".into(), source: io::Error::other(other) },
    }
}
