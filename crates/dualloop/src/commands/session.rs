//! Locks an instance and runs a session on it, for the subcommands that supervise.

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

/// Set by a stop signal. It is process-wide, so that a signal between two sessions stops the
/// second.
pub static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Runs a session, and shows the user its progress.
pub fn run_session(supervisor: &mut Supervisor, request: RunRequest) -> Result<State> {
    supervisor.run(request, install_signal_handlers()?, &mut term::Monitor::new())
}

/// Makes stop signals set [`SIGNALLED`] in place of ending the process.
pub fn install_signal_handlers() -> Result<&'static AtomicBool> {
    flag_stop_signals(&SIGNALLED)
        .map_err(|source| Error::Io { action: "handle signals".into(), source })?;
    Ok(&SIGNALLED)
}

/// Locks the instance, with default settings if the user's are invalid. Invalid settings must not
/// prevent stopping workers or freeing disk space.
pub fn take_ignoring_bad_settings(layout: Layout) -> Result<Supervisor> {
    let repo = repo_here()?;
    let settings =
        input::settings(Some(repo.root())).map_or_else(|_| Settings::default(), |s| s.value);
    Supervisor::take_at(layout, repo, settings)
}
