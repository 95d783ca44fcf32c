//! `task run`: one execution, by hand, from cron or for the daemon.

use camino::Utf8Path;
use dualloop_core::run::state::State;
use dualloop_core::task::{Execution, ExecutionOutcome};
use dualloop_host::features::lessons;
use dualloop_host::services::tasks::{Start, TaskRunner};
use dualloop_host::store::input;
use dualloop_host::store::snapshot::SettingsSnapshot;
use dualloop_host::{Error, Result};

use crate::commands::session::run_session;
use crate::commands::{finish, repo_here, with_warnings};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn run(name: &str, force: bool, snapshot: Option<&Utf8Path>) -> Result<Exit> {
    let repo = repo_here()?;
    let settings = with_warnings(match snapshot {
        Some(path) => SettingsSnapshot::read(path)?.settings()?,
        None => input::settings(Some(repo.root()))?,
    });
    let mut runner = match TaskRunner::take(repo, settings, name)? {
        Ok(runner) => runner,
        Err(pid) => {
            term::info(&format!("`{name}` is running already (pid {pid})."));
            return Ok(Exit::Success);
        }
    };
    let (execution, state) = execute(&mut runner, force).inspect_err(|error| {
        let outcome = match error {
            Error::Cancelled => ExecutionOutcome::Incomplete,
            _ => ExecutionOutcome::Failed,
        };
        // If recording the failure fails too, only the original error is reported.
        if let Ok(execution) = runner.finish_early(outcome, error.to_string()) {
            finish::notify_task_ended(&runner.supervisor, name, &execution, Exit::from(error));
        }
    })?;
    let mut text = Styled::new(
        Tone::of_execution(execution.outcome),
        &format!("{name}: {}\n", execution.outcome),
    );
    if !execution.summary.is_empty() {
        text.plain(&format!("{}\n", execution.summary));
    }
    term::escalations(
        &mut text,
        &lessons::escalations(runner.supervisor.layout()).unwrap_or_default(),
    );
    term::print(&text);
    let exit =
        state.map_or(Ok(Exit::Success), |s| finish::handle_actions(&runner.supervisor, &s))?;
    finish::notify_task_ended(&runner.supervisor, name, &execution, exit);
    Ok(exit)
}

fn execute(runner: &mut TaskRunner, force: bool) -> Result<(Execution, Option<State>)> {
    Ok(match runner.start(force)? {
        Start::Skip(reason) => (runner.finish_early(ExecutionOutcome::NothingNew, reason)?, None),
        Start::Run(request) => {
            let state = run_session(&mut runner.supervisor, *request)?;
            (runner.finish(&state)?, Some(state))
        }
    })
}
