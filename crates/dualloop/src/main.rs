//! The `dualloop` program: the command line and all user-facing output.

mod cli;
mod commands;
mod exit;
mod manual;
mod mcp;
mod term;
mod web;

use std::process::ExitCode;

use dualloop_host::agent::{acp, llama};
use dualloop_host::sys::process::{detach_main, shim_main};

fn main() -> ExitCode {
    if let Some(code) = shim_main().or_else(detach_main).or_else(llama::main).or_else(acp::main) {
        return code;
    }
    if cfg!(debug_assertions)
        && std::env::args_os().nth(1).is_some_and(|first| first == "__page-schema")
    {
        term::print_json(&web::schema::schema());
        return ExitCode::SUCCESS;
    }
    let exit = match cli::parse() {
        Ok(command) => {
            if command.streams() {
                term::stream::open();
            }
            let done = commands::dispatch(command)
                .and_then(|exit| term::check_write_error().map(|()| exit));
            done.unwrap_or_else(|error| term::report_error(&error))
        }
        Err(exit) => exit,
    };
    term::stream::close(exit, commands::status_of);
    exit.into()
}
