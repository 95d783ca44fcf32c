//! The actions that are offered to workers, and the requests that accepted work has made.

use super::ActionInvocation;
use crate::config::{ActionDefinition, Settings};
use crate::result::{ActionRequest, MAX_ACTIONS};
use crate::run::state::{PacketProgress, Phase, State};
use crate::text::one_line;

fn is_offered(action: &ActionDefinition) -> bool {
    action.on_host || !action.command.is_empty()
}

/// Returns the action requests of a packet whose work was accepted. Each comes with the reason to
/// refuse it, if there is one.
pub fn accepted(
    state: &State,
    progress: &PacketProgress,
    settings: &Settings,
) -> Vec<(ActionInvocation, Option<String>)> {
    let counts = matches!(progress.phase, Phase::Landed { merged: true, .. } | Phase::Concluded)
        && progress.query.is_none();
    let worker_result = progress.latest().and_then(|attempt| attempt.worker_result.as_ref());
    let requests = worker_result
        .filter(|_| counts)
        .into_iter()
        .flat_map(|worker_result| &worker_result.report.actions);
    let request = |(index, ActionRequest { name, input, flaw }): (usize, &ActionRequest)| {
        let declared = settings.actions.get(name).filter(|action| is_offered(action));
        let undeclared = || format!("The settings declare no action `{name}`.");
        let kind = if state.rules.follows_skill { "task" } else { "packet" };
        let request = ActionInvocation {
            key: format!("{}/{}/{}/{index}", state.run, progress.number, progress.packet.id),
            name: name.clone(),
            command: declared.map(|action| action.command.clone()).unwrap_or_default(),
            input: input.clone(),
            requested_by: format!("{kind} {}", progress.packet.id),
            confirm: declared.is_none_or(|action| action.confirm),
            on_host: declared.is_some_and(|action| action.on_host),
        };
        (request, flaw.clone().or_else(|| declared.is_none().then(undeclared)))
    };
    requests.enumerate().map(request).collect()
}

/// Renders the section of a worker's prompt that lists the actions, or nothing if there are none.
/// It omits their commands, which may hold secrets.
pub fn actions_section(settings: &Settings) -> String {
    let line = |(name, action): (&String, &ActionDefinition)| match &action.description {
        Some(description) => format!("- `{name}`: {}\n", one_line(description, 1_000)),
        None => format!("- `{name}`\n"),
    };
    let lines: String = settings.actions.iter().filter(|(_, a)| is_offered(a)).map(line).collect();
    if lines.is_empty() {
        return lines;
    }
    format!(
        "Never push or write to an outside service yourself. If your task calls for it, you may \
         request these:\n\n{lines}\nTo do so, add `\"actions\": [{{\"name\": \"…\", \"input\": \
         \"text for its standard input\"}}]` to your result, with at most {MAX_ACTIONS} entries. \
         Only the result that is accepted counts, so repeat a request after a correction."
    )
}
