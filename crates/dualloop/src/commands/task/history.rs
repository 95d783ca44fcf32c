//! `task history`: a task's executions and missed firings.

use dualloop_core::base::money::dollars;
use dualloop_core::config::schedule::local;
use dualloop_core::task::{Execution, Missed};
use dualloop_core::text::{count, one_line, operand};
use dualloop_host::Result;
use dualloop_host::services::tasks::{self, TaskHistory};
use dualloop_host::store::layout::Layout;
use jiff::tz::TimeZone;

use crate::commands::settings_here;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn history(name: &str, only_missed: bool, json: bool) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let (name, task) = tasks::find(&settings, name)?;
    let history = TaskHistory::open(&Layout::new(&repo)?)?;
    let executions = if only_missed { Vec::new() } else { history.of(name)? };
    let missed = history.missed(name)?;
    match (json, only_missed) {
        (true, true) => term::print_json(&missed),
        (true, false) => term::print_json(&executions),
        (false, true) if missed.is_empty() => term::info(&format!("`{name}` has missed nothing.")),
        (false, false) if missed.is_empty() && executions.is_empty() => {
            let command = format!("dualloop task run {}", operand(name.as_str()));
            term::info(&format!("`{name}` has not run yet. Try `{command}`."));
        }
        (false, _) => term::print(&timeline(&executions, &missed, &tasks::zone_of(task))),
    }
    Ok(Exit::Success)
}

fn timeline(executions: &[Execution], missed: &[Missed], zone: &TimeZone) -> Styled {
    let executions = executions.iter().map(|execution| {
        let Execution { started, outcome, .. } = execution;
        (*started, Tone::of_execution(*outcome), outcome.to_string(), detail(execution))
    });
    let missed =
        missed.iter().map(|m| (m.first, Tone::Attention, "missed".into(), why_missed(m, zone)));
    let mut rows: Vec<_> = missed.chain(executions).collect();
    rows.sort_by_key(|(at, ..)| *at);
    let width = rows.iter().map(|(_, _, outcome, _)| outcome.len()).max().unwrap_or(0);
    let mut text = Styled::default();
    for (at, tone, outcome, detail) in rows {
        let rest = format!("{:1$}  {detail}", "", width - outcome.len());
        text.add(Tone::Faint, &local(at, zone)).plain("  ").add(tone, &outcome);
        text.plain(rest.trim_end()).plain("\n");
    }
    text
}

fn detail(Execution { summary, cost_usd, .. }: &Execution) -> String {
    let cost = cost_usd.map(|cost| format!(" ({})", dollars(cost)));
    one_line(summary, 200) + &cost.unwrap_or_default()
}

pub fn why_missed(missed: &Missed, zone: &TimeZone) -> String {
    match missed.count {
        1 => missed.reason.to_string(),
        many => {
            let firings = count(many as usize, "firing");
            format!("{firings} up to {}: {}", local(missed.last, zone), missed.reason)
        }
    }
}

#[cfg(test)]
mod tests {
    use dualloop_core::task::ExecutionOutcome;
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn an_execution_that_cost_under_a_cent_does_not_look_free() {
        let done =
            Execution::without_run(Timestamp::UNIX_EPOCH, ExecutionOutcome::Done, "Green".into());
        assert_eq!(detail(&Execution { cost_usd: Some(0.0031), ..done }), "Green ($0.0031)");
    }
}
