//! `task`: scheduled tasks.

mod history;
mod list;
mod next;
mod run;

use dualloop_host::Result;

use crate::cli::TaskCommand;
use crate::exit::Exit;

pub fn dispatch(command: TaskCommand) -> Result<Exit> {
    match command {
        TaskCommand::Run { name, force, snapshot } => run::run(&name, force, snapshot.as_deref()),
        TaskCommand::List { json } => list::list(json),
        TaskCommand::History { name, missed, json } => history::history(&name, missed, json),
        TaskCommand::Next { name, from, count } => next::next(&name, from.as_deref(), count),
    }
}
