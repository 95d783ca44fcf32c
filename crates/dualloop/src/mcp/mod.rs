//! The MCP server, through which an agent directs runs.
//!
//! Each tool is one of dualloop's own commands, run by [`dualloop_host::services::steer`]. So
//! nothing here prints, and standard output carries only the protocol. No tool approves or rejects
//! an action, and none takes `--pr`: only the user may allow anything to leave the machine.

mod arguments;
mod commands;
mod page;
mod review;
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
type ToolResult = Result<String, String>;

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
    // Do not wait for running commands. They finish by themselves, and the client has gone.
    runtime.shutdown_background();
    served.map_err(failure)
}
