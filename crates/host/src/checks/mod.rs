//! Runs checks and hooks for the gates: a pool of checkouts, an executor, and the keys under which
//! results are cached.

mod executor;
pub(crate) mod hooks;
mod pool;
mod runner;
pub(crate) mod secrets;
pub(crate) mod slot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use dualloop_core::base::id::digest;

use self::pool::Pool;
pub(crate) use self::runner::{InSlot, Runner};
use crate::checkout::CheckoutConfig;
use crate::sandbox;
use crate::store::project::Project;

/// What one session needs in order to verify a change.
pub(crate) struct Checks {
    project: Arc<Project>,
    pub(crate) config: Arc<CheckoutConfig>,
    pub(crate) pool: Pool,
    /// The commands of hidden checks, by their names.
    hidden: BTreeMap<String, String>,
    /// A digest of all that bears on a check's result and stays the same for the session.
    conditions: String,
    secrets: secrets::SecretCache,
}

impl Checks {
    pub(crate) fn new(
        project: &Arc<Project>,
        config: CheckoutConfig,
        hidden: BTreeMap<String, String>,
    ) -> Self {
        let (config, settings) = (Arc::new(config), &project.settings);
        let environment: BTreeMap<_, _> = std::env::vars_os().collect();
        let sandbox = (&settings.sandbox, sandbox::level(settings.sandbox.mode));
        let conditions = (&settings.project.setup, settings.check_timeout, sandbox, environment);
        Self {
            project: Arc::clone(project),
            pool: Pool::new(project, &config),
            config,
            hidden,
            conditions: digest(format!("{conditions:?}")),
            secrets: secrets::SecretCache::default(),
        }
    }

    /// Ends every check and `setup`.
    pub(crate) fn cancel_all(&self) {
        self.config.cancel_slots.cancel();
        self.config.cancel.cancel();
    }
}
