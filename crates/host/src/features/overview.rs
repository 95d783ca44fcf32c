//! Caches the latest run's view, so that `status` need not load the journal.
//!
//! The supervisor stores the view with the number of the last event that it covers. Whenever the
//! view may be out of date, the journal is loaded instead.

use dualloop_core::run::state::State;
use dualloop_core::view::RunView;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{actions, lessons, records};
use crate::git::Repo;
use crate::remote;
use crate::runs::{self, reconcile};
use crate::store::activity::LiveStatus;
use crate::store::inbox::Inbox;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::{input, lock};
use crate::sys::error::Result;
use crate::sys::files;

#[derive(Serialize, Deserialize)]
struct Stored<V> {
    last_event: (i64, i64),
    /// When its session began.
    opened: Timestamp,
    /// Where the branches were, once the run has ended.
    tips: Option<String>,
    view: V,
}

pub(crate) fn store(
    layout: &Layout,
    journal: &Journal,
    state: &State,
    view: &RunView,
) -> Result<()> {
    let stored = Stored {
        last_event: journal.last_event()?,
        opened: state.session.opened,
        tips: tips(layout, view),
        view,
    };
    files::replace(&layout.overview(), serde_json::to_vec(&stored).unwrap_or_default())
}

/// A fingerprint of the branch tips of a run that has ended. What counts as merged changes when
/// they move, and no event records that.
fn tips(layout: &Layout, view: &RunView) -> Option<String> {
    let branches = [view.target.as_deref()?, view.branch.as_deref()?];
    (!view.is_running()).then(|| reconcile::fingerprint(layout, branches))?
}

/// Reads the latest run's view. If there has been no run, the view has none in it.
pub fn read(layout: &Layout) -> Result<RunView> {
    let mut view = complete(latest_run(layout)?, layout)?;
    if view.is_running() {
        view.running = LiveStatus::read(layout).running;
    }
    Ok(view)
}

/// Adds the server's nodes to the view, unless a running supervisor has already listed them.
pub fn with_nodes(mut view: RunView, layout: &Layout) -> RunView {
    let settings = (!view.is_running()).then(|| input::settings(Some(layout.root())).ok());
    let remote = settings.flatten().map(|settings| settings.value.remote);
    match remote.filter(|it| it.server.is_some()).map(|it| remote::nodes(&it, layout.root())) {
        Some(Ok(nodes)) => view.nodes = nodes,
        Some(Err(error)) => view.notices.push(format!("The nodes are not known: {error}")),
        None => {}
    }
    view
}

/// Adds the actions and escalations, which belong to the whole checkout.
pub(crate) fn complete(view: RunView, layout: &Layout) -> Result<RunView> {
    actions::add_to_view(lessons::with_escalations(layout, view), layout)
}

/// Brings `loop_state.json` up to date with the actions, unless a supervisor is there to do it.
pub fn publish(layout: &Layout) -> Result<()> {
    publish_as(layout, &read(layout)?)
}

/// Like [`publish`], with a view that has just been read.
pub fn publish_as(layout: &Layout, view: &RunView) -> Result<()> {
    if lock::supervisor(layout).is_some() {
        return Ok(());
    }
    records::publish_state(layout, view)
}

/// Like [`publish`], for a supervisor whose session has ended. It must not look at its own lock.
pub(crate) fn publish_after(repo: &Repo, layout: &Layout, state: &State) -> Result<()> {
    if !layout.is_main() {
        return publish(&Layout::new(repo)?);
    }
    records::publish_state(layout, &complete(of_ended(layout, state)?, layout)?)
}

/// The view of the instance's latest run, for its supervisor once the session has ended.
pub fn of_ended(layout: &Layout, state: &State) -> Result<RunView> {
    with_actions(RunView::new(state, false, Timestamp::now()), layout, state.session.opened, false)
}

/// Applies the outcome of its actions to the view of the instance's latest run, if that has ended.
pub(crate) fn with_actions(
    view: RunView,
    layout: &Layout,
    opened: Timestamp,
    supervised: bool,
) -> Result<RunView> {
    let Some(run) = view.run.as_ref().filter(|_| !view.is_running()) else { return Ok(view) };
    Ok(actions::outcome_of(layout, run, Some(opened), supervised)?.apply(view))
}

fn latest_run(layout: &Layout) -> Result<RunView> {
    // Check the lock first: a supervisor that exits cleanly closes its session before it unlocks.
    let supervised = lock::supervisor(layout).is_some();
    if let Some(Stored { view, opened, .. }) = stored(layout, supervised) {
        return with_actions(view, layout, opened, supervised);
    }
    let Some(state) = runs::latest(layout, |_| true)? else { return Ok(RunView::default()) };
    let view = RunView::new(&state, supervised, Timestamp::now());
    with_actions(view, layout, state.session.opened, supervised)
}

fn stored(layout: &Layout, supervised: bool) -> Option<Stored<RunView>> {
    let stored = serde_json::from_slice(&std::fs::read(layout.overview()).ok()?).ok()?;
    let Stored::<RunView> { last_event, view, tips: known, .. } = &stored;
    let is_current = (supervised || !view.is_running())
        && Inbox::new(layout).requests(view.run.as_ref()?).is_empty()
        && Journal::read(layout).ok()??.last_event().ok()? == *last_event
        && tips(layout, view) == *known;
    is_current.then_some(stored)
}
