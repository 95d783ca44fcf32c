//! `task run`: one execution, by hand, from cron or for the daemon.

use camino::Utf8Path;
use dualloop_core::run::state::State;
use dualloop_core::task::{Execution, ExecutionOutcome};
use dualloop_host::features::lessons;
use dualloop_host::services::tasks::{Post, Start};
use dualloop_host::store::frozen::Frozen;
use dualloop_host::store::input;
use dualloop_host::{Error, Result};

use crate::commands::session::hold_session;
use crate::commands::{aftermath, repo_here, with_warnings};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn run(name: &str, force: bool, frozen: Option<&Utf8Path>) -> Result<Exit> {
    let repo = repo_here()?;
    let settings = with_warnings(match frozen {
        Some(path) => Frozen::read(path)?.settings()?,
        None => input::settings(Some(repo.root()))?,
    });
    let mut post = match Post::take(repo, settings, name)? {
        Ok(post) => post,
        Err(pid) => {
            term::tell(&format!("`{name}` is running already (pid {pid})."));
            return Ok(Exit::Success);
        }
    };
    let (execution, state) = execute(&mut post, force).inspect_err(|error| {
        let outcome = match error {
            Error::Cancelled => ExecutionOutcome::Incomplete,
            _ => ExecutionOutcome::Failed,
        };
        // The first error is the one to tell.
        if let Ok(execution) = post.finish_early(outcome, error.to_string()) {
            aftermath::of_task(&post.site, name, &execution, Exit::from(error));
        }
    })?;
    let mut text = Styled::new(
        Tone::of_execution(execution.outcome),
        &format!("{name}: {}\n", execution.outcome),
    );
    if !execution.summary.is_empty() {
        text.plain(&format!("{}\n", execution.summary));
    }
    term::escalations(&mut text, &lessons::escalations(post.site.layout()).unwrap_or_default());
    term::print(&text);
    let exit = state.map_or(Ok(Exit::Success), |s| aftermath::see_to_actions(&post.site, &s))?;
    aftermath::of_task(&post.site, name, &execution, exit);
    Ok(exit)
}

fn execute(post: &mut Post, force: bool) -> Result<(Execution, Option<State>)> {
    Ok(match post.start(force)? {
        Start::Needless(reason) => (post.finish_early(ExecutionOutcome::NothingNew, reason)?, None),
        Start::Run(order) => {
            let state = hold_session(&mut post.site, *order)?;
            (post.finish(&state)?, Some(state))
        }
    })
}
