//! `task history`: a task's executions and missed firings.

use dualloop_core::task::HistoryRow;
use dualloop_core::text::{one_line, operand};
use dualloop_host::Result;
use dualloop_host::services::tasks::{self, TaskHistory};
use dualloop_host::store::layout::Layout;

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
        (false, _) => {
            term::print(&timeline(&HistoryRow::all(&executions, &missed, &tasks::zone_of(task))))
        }
    }
    Ok(Exit::Success)
}

fn timeline(rows: &[HistoryRow]) -> Styled {
    let outcome = |row: &HistoryRow| row.outcome.map_or("missed".into(), |it| it.to_string());
    let width = rows.iter().map(|row| outcome(row).len()).max().unwrap_or(0);
    let mut text = Styled::default();
    for row in rows {
        let (tone, outcome) =
            (row.outcome.map_or(Tone::Attention, Tone::of_execution), outcome(row));
        let price = row.price.as_ref().map(|price| format!(" ({price})")).unwrap_or_default();
        let rest =
            format!("{:2$}  {}{price}", "", one_line(&row.summary, 200), width - outcome.len());
        text.add(Tone::Faint, &row.when).plain("  ").add(tone, &outcome);
        text.plain(rest.trim_end()).plain("\n");
    }
    text
}
