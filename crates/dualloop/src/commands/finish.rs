//! The steps after a run or a task's execution: running its actions, and calling `notify`.

use dualloop_core::action::Action;
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::run::event::Outcome;
use dualloop_core::run::state::State;
use dualloop_core::task::Execution;
use dualloop_core::view::actions::next_steps;
use dualloop_core::view::notification::NotificationEvent;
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

/// Runs the actions that need no approval, and prints the session's closing report.
pub fn report(supervisor: &Supervisor, state: &State) -> Result<RunView> {
    let actions = run_actions(supervisor, state)?;
    let view = overview::of_ended(supervisor.layout(), state)?;
    term::print(&term::closing(&state.run, view.clone(), supervisor.layout()));
    show_actions(supervisor, state, &actions).map(|()| view)
}

/// Releases the instance, calls `notify`, and returns the exit status. `view` is the result of
/// [`report`].
pub fn end_run(supervisor: Supervisor, state: &State, view: RunView) -> Exit {
    let exit = exit_of(state, &view);
    let (settings, root) = (supervisor.settings().clone(), supervisor.layout().root().to_owned());
    // Release the lock first, since the `notify` command may start the next run at once.
    drop(supervisor);
    let outcome = match exit {
        Exit::Success => "done",
        Exit::Failure | Exit::Invalid => "failed",
        Exit::Waiting => "waiting",
        Exit::Stopped => "stopped",
    };
    let summary = format!("{}. {}", headline(&view), view.reason.as_deref().unwrap_or_default());
    let news = NotificationEvent::RunEnded {
        outcome: outcome.into(),
        exit: exit as u8,
        summary: summary.trim_end().into(),
        cost_usd: view.usage.cost_usd,
    };
    notify::send(&settings, &root, (view.run, None), news).inspect(|it| term::warning(it));
    exit
}

/// The view that `status --json` prints, if it shows this run. The run's instance must have been
/// released.
pub fn status_of(run: &RunId) -> Result<Option<RunView>> {
    let layout = Layout::new(&repo_here()?)?;
    let view = overview::with_nodes(overview::read(&layout)?, &layout);
    Ok((view.run.as_ref() == Some(run)).then_some(view))
}

pub fn notify_task_ended(supervisor: &Supervisor, name: &str, execution: &Execution, exit: Exit) {
    let news = NotificationEvent::TaskEnded {
        outcome: execution.outcome.to_string(),
        exit: exit as u8,
        summary: execution.summary.clone(),
        cost_usd: execution.cost_usd,
    };
    send_notification(supervisor, (execution.run.clone(), PacketId::new(name).ok()), news);
}

/// Runs the actions that need no approval, prints the session's actions, and returns the session's
/// exit status.
pub fn handle_actions(supervisor: &Supervisor, state: &State) -> Result<Exit> {
    show_actions(supervisor, state, &run_actions(supervisor, state)?)?;
    Ok(exit_of(state, &overview::of_ended(supervisor.layout(), state)?))
}

/// The session's exit status. Unlike `state`, `view` accounts for failed and pending actions.
fn exit_of(state: &State, view: &RunView) -> Exit {
    match (Exit::from(state.outcome()), view.state) {
        (Exit::Success | Exit::Waiting, Some(RunState::Failed)) => Exit::Failure,
        (Exit::Success, Some(RunState::Waiting)) => Exit::Waiting,
        (exit, _) => exit,
    }
}

/// Runs the actions that need no approval, and returns all of the session's actions.
fn run_actions(supervisor: &Supervisor, state: &State) -> Result<Vec<Action>> {
    let layout = supervisor.layout();
    let is_ours = |action: &Action| action.instance.as_deref() == layout.instance();
    if state.outcome() != Outcome::Stopped {
        actions::advance(layout, supervisor.settings(), &SIGNALLED)?;
    }
    let mut ours = actions::list(layout)?;
    ours.retain(|action| is_ours(action) && action.is_active_since(state.session.opened));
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
        let news = NotificationEvent::ActionPending { action: action.view() };
        send_notification(supervisor, (Some(state.run.clone()), task.clone()), news);
        actions::mark_announced(supervisor.layout(), action)?;
    }
    Ok(())
}

fn send_notification(
    supervisor: &Supervisor,
    about: (Option<RunId>, Option<PacketId>),
    news: NotificationEvent,
) {
    if let Some(warning) =
        notify::send(supervisor.settings(), supervisor.layout().root(), about, news)
    {
        term::warning(&warning);
    }
}
