//! Finding runs in the journal, and reaching their supervisor, from any process.

pub mod diff;
pub(crate) mod reconcile;

use std::time::Duration;

use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::event::{Event, Origin};
use dualloop_core::run::state::State;
use dualloop_core::text::list_some;
use dualloop_core::view::RunView;
use jiff::Timestamp;

use crate::git::Repo;
use crate::store::inbox::Inbox;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::{Error, Result};

const STOP_POLL: Duration = Duration::from_millis(20);

/// The latest unfinished run that `matches`.
pub(crate) fn unfinished(
    journal: &Journal,
    matches: impl Fn(&State) -> bool,
) -> Result<Option<(Origin, State)>> {
    for listed in journal.runs()?.into_iter().filter(|listed| listed.unfinished) {
        let state = journal.load(&listed.origin)?;
        if state.is_unfinished() && matches(&state) {
            return Ok(Some((listed.origin, state)));
        }
    }
    Ok(None)
}

/// The latest run that `matches`, as it will be once a supervisor has reconciled it with git and
/// read the inbox.
pub fn latest(layout: &Layout, matches: impl Fn(&State) -> bool) -> Result<Option<State>> {
    let Some(journal) = Journal::read(layout)? else { return Ok(None) };
    for listed in journal.runs()? {
        let (mut state, requests) = with_requests(layout, &journal, &listed.origin)?;
        if matches(&state) {
            preview(layout, &mut state, &requests);
            return Ok(Some(state));
        }
    }
    Ok(None)
}

/// The run with the inbox's requests applied, and those requests.
fn with_requests(layout: &Layout, journal: &Journal, run: &Origin) -> Result<(State, Vec<Event>)> {
    // Read first: a request leaves the inbox only after it has entered the journal.
    let requests = Inbox::new(layout).requests(&run.run);
    let requests: Vec<_> = requests.into_iter().map(|(_, request)| request).collect();
    let mut state = journal.load(run)?;
    requests.iter().for_each(|request| state.apply(Timestamp::now(), request));
    Ok((state, requests))
}

/// Reconciles the run with git. The requests are then applied again, since one may be about a
/// packet that has only now failed. No request takes effect twice.
fn preview(layout: &Layout, state: &mut State, requests: &[Event]) {
    reconcile::preview(layout, state);
    requests.iter().for_each(|request| state.apply(Timestamp::now(), request));
}

/// Finds the run with this id, in whichever instance it is, without loading any run.
pub fn locate(repo: &Repo, run: &str) -> Result<(Layout, Journal, Origin)> {
    for layout in Layout::all(repo)? {
        let Some(journal) = Journal::read(&layout)? else { continue };
        if let Some(found) = journal.runs()?.into_iter().find(|it| it.origin.run.as_str() == run) {
            return Ok((layout, journal, found.origin));
        }
    }
    Err(Error::Usage(format!(
        "there is no run `{run}` in this checkout. `dualloop status` and `dualloop ui` show the ids."
    )))
}

/// Asks the running supervisor to stop, and waits until it has. Returns whether one was running.
pub fn stop(layout: &Layout) -> Result<bool> {
    let Some(pid) = lock::supervisor(layout) else { return Ok(false) };
    while lock::supervisor(layout) == Some(pid) {
        Inbox::new(layout).ask_to_stop()?;
        std::thread::sleep(STOP_POLL);
    }
    Ok(true)
}

/// The run with this id, or else the one that `status` shows, with its instance's layout.
pub fn chosen(repo: &Repo, run: Option<&str>) -> Result<(Layout, State)> {
    let Some(run) = run else {
        let layout = Layout::new(repo)?;
        let none =
            || Error::Usage("nothing has been run here yet. Start with `dualloop add`.".into());
        return Ok((layout.clone(), latest(&layout, |_| true)?.ok_or_else(none)?));
    };
    let (layout, journal, origin) = locate(repo, run)?;
    let (mut state, requests) = with_requests(&layout, &journal, &origin)?;
    preview(&layout, &mut state, &requests);
    Ok((layout, state))
}

/// The packet with this id, with its run and that run's layout. Unless `run` names one, it is the
/// latest run that has the packet, and a plan's run takes precedence over a task's.
pub fn with_packet(
    repo: &Repo,
    run: Option<&str>,
    id: &str,
) -> Result<(Layout, State, PacketNumber)> {
    for layout in Layout::all(repo)?.into_iter().filter(|_| run.is_none()) {
        if let Some(state) = latest(&layout, |state| state.worklist.find(id).is_some())?
            && let Some(packet) = state.worklist.find(id).map(|progress| progress.number)
        {
            return Ok((layout, state, packet));
        }
    }
    let (layout, state) = chosen(repo, run)?;
    let packet = packet_in(&state, id)?;
    Ok((layout, state, packet))
}

pub fn packet_in(state: &State, id: &str) -> Result<PacketNumber> {
    state.worklist.find(id).map(|progress| progress.number).ok_or_else(|| {
        let packets = RunView::new(state, false, Timestamp::now()).packets;
        let ids = list_some(packets.iter().map(|packet| &packet.id), 20);
        Error::Usage(format!(
            "run {} has no packet `{id}`. It has: {ids}. `--run ID` names another run.",
            state.run
        ))
    })
}
