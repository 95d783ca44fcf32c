//! `task list`: every task, how it last went, and when it is due.

use dualloop_core::config::schedule::local;
use dualloop_host::Result;
use dualloop_host::services::daemon;
use dualloop_host::services::tasks::{self, TaskView};
use dualloop_host::store::layout::Layout;

use crate::commands::settings_here;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn list(json: bool) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let layout = Layout::new(&repo)?;
    let rows = tasks::views(&repo, &settings)?;
    if json {
        term::print_json(&rows);
    } else if rows.is_empty() {
        term::info("There are no tasks. Define one under [tasks.NAME] in dualloop.toml.");
    } else {
        rows.iter().for_each(|row| term::print(&describe(row)));
        if rows.iter().any(|row| row.schedule.is_some()) && !daemon::is_present(&layout) {
            term::info("No daemon is running here. `dualloop daemon` keeps these schedules.");
        }
    }
    Ok(Exit::Success)
}

fn describe(task: &TaskView) -> Styled {
    let mut text = Styled::new(Tone::Name, task.name.as_str());
    text.plain(&format!("  {}", task.schedule.as_deref().unwrap_or("no schedule")));
    text.add(Tone::Strong, if task.running { "  running" } else { "" }).plain("\n  last  ");
    match &task.last {
        Some(last) => text
            .plain(&format!("{}  ", local(last.started, &task.zone)))
            .add(Tone::of_execution(last.outcome), &last.outcome.to_string()),
        None => text.add(Tone::Faint, "never"),
    };
    if let Some(next) = task.next {
        text.plain(&format!("\n  next  {}", local(next, &task.zone)));
    }
    if let Some(backoff) = task.backoff {
        text.plain("\n  ").add(Tone::Bad, &backoff.advice(&task.name, &task.zone));
    }
    text.plain("\n");
    text
}
