//! Finding runs in the journal, and reaching their supervisor, from any process.

use std::time::Duration;

use dualloop_core::event::Origin;
use dualloop_core::state::State;
use jiff::Timestamp;

use crate::error::Result;
use crate::inbox::Inbox;
use crate::journal::Journal;
use crate::layout::Layout;
use crate::{lock, reconcile};

const STOP_POLL: Duration = Duration::from_millis(20);

/// The latest unfinished run that fits.
pub(crate) fn unfinished(
    journal: &Journal,
    fits: impl Fn(&State) -> bool,
) -> Result<Option<(Origin, State)>> {
    for listed in journal.runs()?.into_iter().filter(|listed| listed.unfinished) {
        let state = journal.replay(&listed.origin)?;
        if state.is_unfinished() && fits(&state) {
            return Ok(Some((listed.origin, state)));
        }
    }
    Ok(None)
}

/// The latest run that fits, as it will be once a supervisor has looked at git and read the inbox.
pub fn latest(layout: &Layout, fits: impl Fn(&State) -> bool) -> Result<Option<State>> {
    let Some(journal) = Journal::read(layout)? else { return Ok(None) };
    for listed in journal.runs()? {
        // Read first: a request leaves the inbox only after it has entered the journal.
        let requests = Inbox::new(layout).requests(&listed.origin.run);
        let mut state = journal.replay(&listed.origin)?;
        requests.iter().for_each(|(_, request)| state.apply(Timestamp::now(), request));
        if fits(&state) {
            reconcile::preview(layout, &mut state);
            // One may be about a packet that has only now failed. None counts twice.
            requests.iter().for_each(|(_, request)| state.apply(Timestamp::now(), request));
            return Ok(Some(state));
        }
    }
    Ok(None)
}

/// Asks the running supervisor to stop, and waits until it has. Says whether there was one.
pub fn stop(layout: &Layout) -> Result<bool> {
    let Some(pid) = lock::supervisor(layout) else { return Ok(false) };
    while lock::supervisor(layout) == Some(pid) {
        Inbox::new(layout).ask_to_stop()?;
        std::thread::sleep(STOP_POLL);
    }
    Ok(true)
}
