//! `follow`: reads a run's pull requests, and has them corrected.

use dualloop_core::base::id::RunId;
use dualloop_host::features::github::{PullNews, runs_to_follow};
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunInput, Supervisor};
use dualloop_host::{Error, Result, runs};

use super::run::continue_with;
use super::{repo_here, settings_here};
use crate::cli::WhichRun;
use crate::exit::Exit;
use crate::term;

pub fn follow(all: bool, run: &WhichRun) -> Result<Exit> {
    let repo = repo_here()?;
    if !all {
        let (_, state) = runs::chosen(&repo, run.id())?;
        if state.pulls.all().next().is_none() {
            return Err(Error::Usage(format!(
                "run {} knows of no pull request. `dualloop resume --pr` opens one, or finds it.",
                state.run
            )));
        }
        return follow_one(state.run);
    }
    let mut worst = Exit::Success;
    for run in runs_to_follow(&Layout::new(&repo)?)? {
        match follow_one(run).unwrap_or_else(|error| term::report_error(&error)) {
            Exit::Stopped => return Ok(Exit::Stopped),
            exit if worst == Exit::Success || exit == Exit::Failure => worst = exit,
            _ => {}
        }
    }
    Ok(worst)
}

fn follow_one(run: RunId) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let supervisor = Supervisor::take(repo, settings)?;
    let PullNews { events, notes, was_interrupted, needs_user } = supervisor.read_pulls(&run)?;
    notes.iter().for_each(|note| term::info(note));
    let exit = if was_interrupted || !events.is_empty() {
        continue_with(supervisor, RunInput::Follow { run, news: events })?
    } else {
        if notes.is_empty() {
            term::info(&format!("Run {run} has no open pull request."));
        }
        Exit::Success
    };
    Ok(if needs_user && exit == Exit::Success { Exit::Waiting } else { exit })
}
