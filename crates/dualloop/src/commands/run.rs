//! `run` and `resume`: supervise a session, and report the outcome.

use camino::Utf8Path;
use dualloop_core::config::Settings;
use dualloop_core::list::Imported;
use dualloop_core::run::event::Flags;
use dualloop_core::run::state::State;
use dualloop_core::text::option;
use dualloop_host::store::input;
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunInput, RunRequest, Supervisor};
use dualloop_host::sys::process::TerminalHandover;
use dualloop_host::{Error, Repo, Result, runs};

use super::session::run_session;
use super::{check, choose, finish, repo_here, settings_of, with_warnings};
use crate::cli::WhichRun;
use crate::exit::Exit;
use crate::term::{self, ask};

pub fn run(path: &Utf8Path, flags: Flags) -> Result<Exit> {
    let repo = repo_here()?;
    if path.as_str().contains(' ') && matches!(path.try_exists(), Ok(false)) {
        let goal = option("--goal", path.as_str());
        let advice = format!("If it is a goal, use `dualloop run {goal}`");
        return Err(Error::Usage(format!("cannot read {path}: there is no such file. {advice}.")));
    }
    let Imported { plan, has_checkpoints, .. } = with_warnings(input::imported(path)?);
    // A plan from a pipe has no file to read again on `resume`.
    let source = path.canonicalize_utf8().ok().filter(|path| path.is_file());
    let is_continued =
        |state: &State| state.continues(source.as_deref().map(Utf8Path::as_str), &plan);
    let is_finished = plan.packets.is_empty() && !has_checkpoints;
    if is_finished && runs::latest(&Layout::new(&repo)?, is_continued)?.is_none() {
        term::info(&format!("Nothing is open in {path}."));
        return Ok(Exit::Success);
    }
    supervise(repo, RunRequest { subject: RunInput::Plan { source, plan }, flags })
}

pub fn resume(flags: Flags, run: &WhichRun) -> Result<Exit> {
    let repo = repo_here()?;
    let run = run.id().map(|id| runs::locate(&repo, id)).transpose()?;
    supervise(repo, RunRequest { subject: RunInput::Resume(run.map(|(.., it)| it.run)), flags })
}

pub fn supervise(repo: Repo, mut request: RunRequest) -> Result<Exit> {
    let settings = settings_of(Some(&repo))?;
    choose::agent_for(&mut request, &settings, &repo)?;
    supervise_with(settings, repo, request)
}

pub fn supervise_with(settings: Settings, repo: Repo, request: RunRequest) -> Result<Exit> {
    if let RunInput::Plan { plan, .. } = &request.subject {
        check::warn(plan, &settings);
    }
    let mut supervisor = Supervisor::take(repo, settings)?;
    let mut state = run_session(&mut supervisor, request)?;
    let mut view = finish::report(&supervisor, &state)?;
    if wants_the_base_fixed(&state) {
        let flags = Flags { fix_base: true, ..Flags::default() };
        let subject = RunInput::Resume(Some(state.run.clone()));
        state = run_session(&mut supervisor, RunRequest { subject, flags })?;
        view = finish::report(&supervisor, &state)?;
    }
    Ok(finish::end_run(supervisor, &state, view))
}

/// Offers `--fix-base` to a user whose run has stopped for a broken check.
fn wants_the_base_fixed(state: &State) -> bool {
    if !state.could_fix_base() || !ask::is_interactive() {
        return false;
    }
    // An Enter typed while the checks ran must not count as an answer.
    TerminalHandover::discard_typeahead();
    let options = ["no  I will see to it", "yes  as with --fix-base"].map(String::from);
    matches!(ask::select("Have the first packet fix it?", &options, 0), Ok(1))
}

/// Runs a session with the flags of the run's last one, reports it, and releases the instance.
pub fn continue_with(mut supervisor: Supervisor, subject: RunInput) -> Result<Exit> {
    let state = run_session(&mut supervisor, RunRequest { subject, flags: Flags::default() })?;
    let view = finish::report(&supervisor, &state)?;
    Ok(finish::end_run(supervisor, &state, view))
}
