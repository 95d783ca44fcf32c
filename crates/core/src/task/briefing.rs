//! What a scheduled task's agent reads in place of a packet's task.

use std::time::Duration;

use super::{Execution, ExecutionOutcome};
use crate::text::duration::format_duration;
use crate::text::one_line;

/// Renders the task text for a skill. `last` is the latest execution that started an agent, and
/// `folder` the path of `.dualloop`.
pub fn skill_briefing(
    skill: &str,
    last: Option<&Execution>,
    limit: Duration,
    folder: &str,
) -> String {
    let last = last.map_or(
        "This is the first.".to_owned(),
        |Execution { started, outcome, summary, .. }| {
            let started = started.strftime("%Y-%m-%d %H:%M UTC");
            let kept = match outcome {
                ExecutionOutcome::Incomplete => {
                    " Its files are in the current folder: go on from them."
                }
                ExecutionOutcome::Done
                | ExecutionOutcome::NothingNew
                | ExecutionOutcome::Failed => "",
            };
            format!("It began at {started}. Outcome: {outcome}. {}{kept}", one_line(summary, 2_000))
        },
    );
    let text = format!(
        include_str!("skill.md"),
        skill = skill.trim(),
        last = last.trim_end(),
        limit = format_duration(limit),
        folder = folder
    );
    text.trim_end().to_owned()
}
