//! `ui`: the dashboard.

use dualloop_host::Result;
use dualloop_host::sys::process::open_in_browser;

use super::repo_here;
use crate::cli::UiArgs;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};
use crate::web::Server;

pub fn ui(args: &UiArgs) -> Result<Exit> {
    let server = Server::bind(repo_here()?, args.port)?;
    term::print(&Styled::new(Tone::Plain, &format!("{}\n", server.address())));
    if !args.no_open
        && let Err(error) = open_in_browser(&server.one_time_address()?)
    {
        term::info(&format!("No browser was opened ({error}). Open that address in yours."));
    }
    term::info(
        "Whoever has that address can steer runs here. Ctrl-C ends the dashboard, and no run.",
    );
    server.serve().map(|()| Exit::Success)
}
