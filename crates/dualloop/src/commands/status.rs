//! `status`: the latest run.

use dualloop_core::view::RunView;
use dualloop_host::Result;
use dualloop_host::features::overview;
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::state_folder;

use super::repo_here;
use crate::cli::WhichRun;
use crate::exit::Exit;
use crate::term;

pub fn status(json: bool, run: &WhichRun) -> Result<Exit> {
    let layout = Layout::new(&repo_here()?)?;
    let mut view = overview::read(&layout)?;
    if !view.actions.is_empty() {
        // A result from the bridge may have just arrived. Errors are ignored, since `status` must
        // work where it cannot write.
        _ = overview::publish_as(&layout, &view);
    }
    if let Some(id) = run.id().filter(|id| view.run.as_ref().is_none_or(|it| it.as_str() != *id)) {
        view = JournalFollower::find(&repo_here()?, id)?.view()?;
    }
    let mut view = overview::with_nodes(view, &layout);
    if state_folder::has_lost_workers(&layout)? {
        view.notices.push(format!(
            "The journal has lost track of a run, whose workers' files are in {}. `dualloop stop` \
             ends any that still run.",
            layout.scratch()
        ));
    }
    if json {
        term::print_json(&view);
    } else if view != RunView::default() {
        term::print(&term::status(&view));
    } else if Layout::all(&repo_here()?)?.iter().any(Layout::is_for_a_task) {
        term::info("No plan has been run here yet. `dualloop task list` shows the tasks.");
    } else {
        term::info("Nothing has been run here yet. Start with `dualloop add TASK`.");
    }
    Ok(Exit::Success)
}
