//! How a run's actions affect its outcome. The exit status and every view take it from here.

use super::{NextStep, RunState, RunView};
use crate::action::{Action, ActionState};
use crate::text::{list_some, quoted};

/// The combined state of the actions that a run is responsible for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionsOutcome {
    /// The names of the failed actions.
    failed: Vec<String>,
    is_pending: bool,
    /// Whether a supervisor is running one of them, or is about to.
    is_running: bool,
}

impl ActionsOutcome {
    pub fn of(actions: &[Action], is_supervised: bool) -> Self {
        let in_state = |state| actions.iter().filter(move |action| action.state() == state);
        let needs_nobody = |action: &Action| !action.request.confirm && !action.request.on_host;
        Self {
            failed: in_state(ActionState::Failed).map(|it| quoted(&it.request.name)).collect(),
            is_pending: in_state(ActionState::Pending).next().is_some(),
            is_running: is_supervised && in_state(ActionState::Pending).any(needs_nobody),
        }
    }

    /// Returns the run's state, given the state that its packets alone would give it.
    pub fn state(&self, of_packets: RunState) -> RunState {
        match of_packets {
            RunState::Done | RunState::Waiting if self.is_running => RunState::Running,
            RunState::Done | RunState::Waiting if !self.failed.is_empty() => RunState::Failed,
            RunState::Done if self.is_pending => RunState::Waiting,
            RunState::Done
            | RunState::Waiting
            | RunState::Running
            | RunState::Failed
            | RunState::Stopped => of_packets,
        }
    }

    pub fn apply(&self, mut view: RunView) -> RunView {
        let state = view.state.map(|state| self.state(state));
        if state != view.state && state == Some(RunState::Failed) {
            let failure = format!("An action has failed: {}.", list_some(&self.failed, 5));
            let reasons: Vec<_> = [failure].into_iter().chain(view.reason).collect();
            view.reason = Some(reasons.join(" "));
        }
        RunView { state, ..view }
    }
}

/// Returns the commands that would run the pending actions.
pub fn next_steps(actions: &[Action]) -> Vec<NextStep> {
    let step = |command: &str, purpose: &str| NextStep {
        command: command.into(),
        purpose: purpose.into(),
    };
    let here = actions.iter().any(Action::awaits_approval);
    let there = actions.iter().any(|action| action.end.is_none() && action.request.on_host);
    let here = here.then(|| step("dualloop approve", "see what would run, and allow it by its id"));
    let there = there.then(|| step("dualloop bridge", "on the host: run what is queued for it"));
    here.into_iter().chain(there).collect()
}
