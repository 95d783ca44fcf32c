//! The instance in which checks run that belong to no run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use dualloop_core::base::id::ObjectId;
use dualloop_core::config::Settings;

use crate::checks::Checks;
use crate::git::Repo;
use crate::store::inbox::Inbox;
use crate::store::layout::Layout;
use crate::store::lock::SupervisorLock;
use crate::supervisor::{Supervisor, refuse_checks_of_users_checkout};
use crate::sys::error::{Error, Result};

const INSTANCE: &str = "verify";
/// How soon progress is shown, and a signal is noticed.
const TICK: Duration = Duration::from_millis(100);

/// Shows what is going on, and says when to stop.
pub struct Progress<'a> {
    /// Called several times a second.
    pub show: &'a mut dyn FnMut(&str),
    pub signalled: &'a AtomicBool,
}

/// Waits for the instance, and runs `work` in it until that ends or the user stops it.
pub(in crate::services) fn with_checks<T: Send>(
    repo: Repo,
    settings: &Settings,
    (target, base): (&str, &ObjectId),
    Progress { show, signalled }: Progress,
    work: impl FnOnce(&Checks) -> Result<T> + Send,
) -> Result<T> {
    refuse_checks_of_users_checkout(&repo, settings, &[], base)?;
    let layout = Layout::for_instance(&repo, INSTANCE)?;
    let lock = loop {
        match SupervisorLock::try_take(&layout)? {
            Ok(lock) => break lock,
            Err(_) if signalled.load(Ordering::Relaxed) => return Err(Error::Cancelled),
            Err(pid) => show(&format!("waiting for another `verify` (pid {pid})")),
        }
        std::thread::sleep(TICK);
    };
    let supervisor = Supervisor::open_locked(layout, lock, repo, settings.clone())?;
    let checks = &supervisor.checks_alone(target, base)?;
    let (inbox, (sender, outcome)) = (Inbox::new(supervisor.layout()), mpsc::channel());
    std::thread::scope(|scope| {
        scope.spawn(move || _ = sender.send(work(checks)));
        loop {
            match outcome.recv_timeout(TICK) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Bug("A gate".into())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if signalled.load(Ordering::Relaxed) || inbox.take_stop() {
                checks.cancel_all();
            }
            checks.config.reporter.activities().running().for_each(|it| show(&it.command));
        }
    })
}
