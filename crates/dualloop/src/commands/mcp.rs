//! `mcp`: serves one client, until it closes standard input.

use std::io::{IsTerminal, stdin};

use dualloop_host::Result;

use super::current_folder;
use crate::exit::Exit;
use crate::term;

pub fn mcp() -> Result<Exit> {
    if stdin().is_terminal() {
        term::info(
            "This waits for an MCP client. `dualloop mcp --help` shows how to add it to one.",
        );
    }
    crate::mcp::serve(current_folder()?)?;
    Ok(Exit::Success)
}
