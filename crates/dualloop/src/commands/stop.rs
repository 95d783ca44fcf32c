//! `stop`: ends whatever runs in this checkout, including the workers of a killed supervisor.

use dualloop_core::run::state::State;
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::{lock, state_folder};
use dualloop_host::{Result, runs};

use super::repo_here;
use super::session::take_ignoring_bad_settings;
use crate::cli::WhichRun;
use crate::exit::Exit;
use crate::term;

pub fn stop(run: &WhichRun) -> Result<Exit> {
    let (mut lines, mut failure) = (Vec::new(), None);
    let layouts = match run.id().map(|id| JournalFollower::find(&repo_here()?, id)).transpose()? {
        Some(run) => Vec::from_iter(run.is_latest().then(|| run.layout().clone())),
        None => Layout::all(&repo_here()?)?,
    };
    for layout in layouts {
        if let Err(error) = stop_at(&layout, &mut lines) {
            // End the workers even if the journal is damaged, so that they stop spending.
            if lock::supervisor(&layout).is_none() && state_folder::end_workers(&layout)? {
                lines.push(format!(
                    "Stopped the workers. Their files are kept in {}.",
                    layout.scratch()
                ));
            }
            failure.get_or_insert(error);
        }
    }
    if lines.is_empty() && failure.is_none() {
        lines.push("Nothing is running.".into());
    }
    lines.iter().for_each(|line| term::info(line));
    failure.map_or(Ok(Exit::Success), Err)
}

/// Stops one instance, and adds a description of what it stopped to `lines`.
fn stop_at(layout: &Layout, lines: &mut Vec<String>) -> Result<()> {
    let mut stopped = runs::stop(layout)?;
    let latest = runs::latest(layout, |_| true)?;
    if latest.as_ref().is_some_and(State::has_work_in_flight)
        || state_folder::has_lost_workers(layout)?
    {
        let mut supervisor = take_ignoring_bad_settings(layout.clone())?;
        lines.extend(supervisor.take_notice());
        stopped |= supervisor.recover(&mut term::Monitor::new())?.is_some();
    }
    lines.extend(stopped.then(|| match latest.and_then(|state| state.session.policy.task) {
        Some(task) => {
            format!("Stopped the task {}. Its next execution goes on from its files.", task.name)
        }
        None if layout.is_main() => {
            "Stopped. The workers' files are kept, and `dualloop resume` goes on from them.".into()
        }
        None => "Stopped an agent that had nothing to land.".into(),
    }));
    Ok(())
}
