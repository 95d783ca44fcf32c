//! What follows a run or a task's execution: its actions, and word to `notify`.

use dualloop_core::action::Action;
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::run::event::Outcome;
use dualloop_core::run::state::State;
use dualloop_core::task::Execution;
use dualloop_core::view::actions::next_steps;
use dualloop_core::view::notification::News;
use dualloop_core::view::summary::headline;
use dualloop_core::view::{RunState, RunView};
use dualloop_host::Result;
use dualloop_host::features::{actions, notify, overview};
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::Supervisor;

use super::repo_here;
use super::session::SIGNALLED;
use crate::exit::Exit;
use crate::term;

/// Runs the actions that need no answer, and prints how the session went.
pub fn report(supervisor: &Supervisor, state: &State) -> Result<RunView> {
    let actions = run_actions(supervisor, state)?;
    let view = overview::of_ended(supervisor.layout(), state)?;
    term::print(&term::closing(&state.run, view.clone(), supervisor.layout()));
    show_actions(supervisor, state, &actions).map(|()| view)
}

/// Gives up the site and tells `notify`. The view is that of [`report`].
pub fn of_run(supervisor: Supervisor, state: &State, view: RunView) -> Exit {
    let exit = exit_of(state, &view);
    let (settings, root) = (supervisor.settings().clone(), supervisor.layout().root().to_owned());
    // Whoever hears that the run has ended may start the next at once.
    drop(supervisor);
    let outcome = match exit {
        Exit::Success => "done",
        Exit::Failure | Exit::Invalid => "failed",
        Exit::Waiting => "waiting",
        Exit::Stopped => "stopped",
    };
    let summary = format!("{}. {}", headline(&view), view.reason.as_deref().unwrap_or_default());
    let news = News::RunEnded {
        outcome: outcome.into(),
        exit: exit as u8,
        summary: summary.trim_end().into(),
        cost_usd: view.usage.cost_usd,
    };
    notify::tell(&settings, &root, (view.run, None), news).inspect(|it| term::warning(it));
    exit
}

/// What `status --json` prints, if it is about this run. Its site must have been given up.
pub fn status_of(run: &RunId) -> Result<Option<RunView>> {
    let layout = Layout::new(&repo_here()?)?;
    let view = overview::with_nodes(overview::read(&layout)?, &layout);
    Ok((view.run.as_ref() == Some(run)).then_some(view))
}

pub fn of_task(supervisor: &Supervisor, name: &str, execution: &Execution, exit: Exit) {
    let news = News::TaskEnded {
        outcome: execution.outcome.to_string(),
        exit: exit as u8,
        summary: execution.summary.clone(),
        cost_usd: execution.cost_usd,
    };
    tell(supervisor, (execution.run.clone(), PacketId::new(name).ok()), news);
}

/// Runs those that need no answer, shows the session's, and returns its exit status.
pub fn see_to_actions(supervisor: &Supervisor, state: &State) -> Result<Exit> {
    show_actions(supervisor, state, &run_actions(supervisor, state)?)?;
    Ok(exit_of(state, &overview::of_ended(supervisor.layout(), state)?))
}

/// The view has the actions' say in it.
fn exit_of(state: &State, view: &RunView) -> Exit {
    match (Exit::from(state.outcome()), view.state) {
        (Exit::Success | Exit::Waiting, Some(RunState::Failed)) => Exit::Failure,
        (Exit::Success, Some(RunState::Waiting)) => Exit::Waiting,
        (exit, _) => exit,
    }
}

/// Runs those that need no answer, and returns all of the session's.
fn run_actions(supervisor: &Supervisor, state: &State) -> Result<Vec<Action>> {
    let layout = supervisor.layout();
    let is_ours = |action: &Action| action.instance.as_deref() == layout.instance();
    if state.outcome() != Outcome::Stopped {
        actions::advance(layout, supervisor.settings(), &SIGNALLED)?;
    }
    let mut ours = actions::list(layout)?;
    ours.retain(|action| is_ours(action) && action.is_news_since(state.session.opened));
    Ok(ours)
}

fn show_actions(supervisor: &Supervisor, state: &State, ours: &[Action]) -> Result<()> {
    if ours.is_empty() {
        return Ok(());
    }
    supervisor.publish_status(state)?;

    let mut text = term::actions::table(&ours.iter().map(Action::view).collect::<Vec<_>>());
    let steps = next_steps(ours);
    let steps: Vec<_> = steps.iter().map(|step| (&step.command, step.purpose.as_str())).collect();
    term::commands(&mut text, "Next:", &steps);
    term::print(&text);

    let task = state.session.policy.task.as_ref().map(|permissions| permissions.name.clone());
    for action in ours.iter().filter(|action| action.end.is_none() && !action.announced) {
        let news = News::ActionPending { action: action.view() };
        tell(supervisor, (Some(state.run.clone()), task.clone()), news);
        actions::mark_announced(supervisor.layout(), action)?;
    }
    Ok(())
}

fn tell(supervisor: &Supervisor, about: (Option<RunId>, Option<PacketId>), news: News) {
    if let Some(warning) =
        notify::tell(supervisor.settings(), supervisor.layout().root(), about, news)
    {
        term::warning(&warning);
    }
}
