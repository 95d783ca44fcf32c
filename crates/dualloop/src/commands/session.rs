//! Taking a site and holding a session there, for the subcommands that supervise.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use dualloop_core::config::Settings;
use dualloop_core::run::state::State;
use dualloop_host::store::input;
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunRequest, Supervisor};
use dualloop_host::sys::process::flag_stop_signals;
use dualloop_host::{Error, Result};

use super::repo_here;
use crate::term;

/// One for the process, so that a signal between two sessions stops the second.
pub static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Supervises, and shows the user what happens.
pub fn hold_session(supervisor: &mut Supervisor, order: RunRequest) -> Result<State> {
    supervisor.run(order, heed_signals()?, &mut term::Monitor::new())
}

/// From now on a signal sets [`SIGNALLED`], and ends nothing by itself.
pub fn heed_signals() -> Result<&'static AtomicBool> {
    flag_stop_signals(&SIGNALLED)
        .map_err(|source| Error::Io { action: "handle signals".into(), source })?;
    Ok(&SIGNALLED)
}

/// A mistake in the settings is no reason to let workers go on spending, or to leave a disk full.
pub fn take_or_wait(layout: Layout) -> Result<Supervisor> {
    let repo = repo_here()?;
    let settings =
        input::settings(Some(repo.root())).map_or_else(|_| Settings::default(), |s| s.value);
    Supervisor::take_at(layout, repo, settings)
}
