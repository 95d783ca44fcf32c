//! What the user can do next about a run.

use super::NextStep;
use crate::base::id::PacketId;
use crate::run::event::{Halt, Outcome};
use crate::run::state::{PacketProgress, Phase, State};
use crate::text::operand;

pub(super) fn grant_command(id: &PacketId) -> String {
    format!("dualloop answer --grant {}", operand(id.as_str()))
}

/// The commands that would take the run further, each with its purpose.
pub(super) fn next_steps(state: &State) -> Vec<NextStep> {
    let first = |wanted: fn(&Phase) -> bool| {
        state.worklist.planned().find(|p| p.is_wanted() && wanted(&p.phase))
    };
    let mut steps = Vec::new();
    if let Some(progress @ PacketProgress { packet, needs, .. }) =
        first(|phase| phase.question().is_some())
    {
        let id = &packet.id;
        let accept = format!("dualloop answer --accept {}", operand(id.as_str()));
        steps.extend(
            progress.awaits_acceptance().then_some((accept, "agree that nothing needs doing")),
        );
        let purpose = if progress.awaits_grant() {
            "allow it, and land its work"
        } else {
            "grant what it asks for"
        };
        steps.extend((!needs.is_empty()).then(|| (grant_command(id), purpose)));
        let purpose = match id.as_str().starts_with('-') {
            true => "answer; --file PATH, before the --, grants a file",
            false => "answer; --file PATH grants a file",
        };
        steps.push((format!("dualloop answer {} \"…\"", operand(id.as_str())), purpose));
    }
    if let Some(failed) = first(|phase| matches!(phase, Phase::Failed { .. })) {
        let purpose = match failed.packet.id.as_str().starts_with('-') {
            true => "see why it failed; --diff, before the --, prints its work",
            false => "see why it failed; --diff prints its work",
        };
        let id = operand(failed.packet.id.as_str());
        steps.push((format!("dualloop show {id}"), purpose));
        let grant = (grant_command(&failed.packet.id), "allow what it did, and land its work");
        steps.extend(failed.offer().map(|_| grant));
        steps.push((format!("dualloop retry {id}"), "give it new attempts"));
    }
    let session = &state.session;
    if let Some(task) = &session.policy.task {
        steps.retain(|_| task.skill.is_none());
        steps.extend(
            state.is_unfinished().then(|| {
                (format!("dualloop task run {}", operand(task.name.as_str())), "go on now")
            }),
        );
    }
    if state.pulls.open().next().is_some() {
        steps.push(("dualloop follow".into(), "act on failed jobs and review comments"));
    } else if state.awaits_review() {
        steps.push(("dualloop diff".into(), "read it; `revise` or `drop` a packet"));
        steps.push(("dualloop merge".into(), "check again and merge"));
    }
    let resume = match session.outcome {
        _ if state.rules.is_scheduled => None,
        Some(Outcome::Done) if state.worklist.has_open() => {
            Some(("dualloop resume", "go on from here"))
        }
        Some(Outcome::Done) => None,
        Some(Outcome::Limited) if session.halt == Some(Halt::Budget) => {
            Some(("dualloop resume --budget USD", "go on, with a higher total"))
        }
        _ if !state.is_unfinished() => None,
        _ => Some(("dualloop resume", "go on from here")),
    };
    steps.extend(resume.map(|(command, purpose)| (command.to_owned(), purpose)));
    if resume.is_some() && state.could_fix_base() {
        steps.push(("dualloop resume --fix-base".into(), "have the first packet fix the check"));
    }
    steps
        .into_iter()
        .map(|(command, purpose)| NextStep { command, purpose: purpose.into() })
        .collect()
}
