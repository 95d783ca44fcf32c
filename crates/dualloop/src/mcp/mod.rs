//! The MCP server, through which an agent directs runs.
//!
//! Each tool is one of dualloop's own commands, run by [`dualloop_host::services::steer`]. So nothing here
//! prints, and standard output carries only the protocol. No tool decides on an action, and none
//! takes `--pr`: what leaves the machine is for the user to allow.

mod arguments;
mod commands;
mod page;
mod status;
mod tools;

use std::io;

use camino::Utf8PathBuf;
use dualloop_host::{Error, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::commands::Commands;
use self::tools::Tools;

/// The text of a tool's result, or of its error.
type Answer = Result<String, String>;

pub fn serve(folder: Utf8PathBuf) -> Result<()> {
    let failure = |source| Error::Io { action: "serve MCP".into(), source };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(failure)?;
    let served = runtime.block_on(async {
        match Tools(Commands::at(folder)).serve(rmcp::transport::stdio()).await {
            Ok(session) => session.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    });
    // Commands that are still going finish by themselves, and nobody is left to tell.
    runtime.shutdown_background();
    served.map_err(failure)
}
