//! Runs checks and hooks for the gates: a pool of checkouts, an executor, and the keys under which
//! results are cached.

mod executor;
pub(crate) mod hooks;
mod pool;
mod runner;
pub(crate) mod secrets;
pub(crate) mod slot;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use dualloop_core::base::id::{ObjectId, digest};

use self::pool::Pool;
pub(crate) use self::runner::{InSlot, Runner};
use crate::checkout::CheckoutConfig;
use crate::sandbox;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::process::Cancel;

/// What one session needs in order to verify a change.
pub(crate) struct Checks {
    project: Arc<Project>,
    pub(crate) config: Arc<CheckoutConfig>,
    pub(crate) pool: Pool,
    /// The commands of hidden checks, by their names.
    hidden: BTreeMap<String, String>,
    /// A digest of everything that affects a check's result and is constant for the session.
    conditions: String,
    stored: stored::StoredPasses,
    secrets: secrets::SecretCache,
}

impl Checks {
    pub(crate) fn new(
        project: &Arc<Project>,
        config: CheckoutConfig,
        hidden: BTreeMap<String, String>,
    ) -> Self {
        let (config, settings) = (Arc::new(config), &project.settings);
        let environment = stored::lasting_environment();
        let sandbox = (&settings.sandbox, sandbox::level(settings.sandbox.mode));
        let conditions = (&settings.project.setup, settings.check_timeout, sandbox, environment);
        Self {
            project: Arc::clone(project),
            pool: Pool::new(project, &config),
            config,
            hidden,
            conditions: digest(format!("{conditions:?}")),
            stored: stored::StoredPasses::new(&project.layout),
            secrets: secrets::SecretCache::default(),
        }
    }

    /// The checks of work that belongs to no run. Checkouts show `branch` at `base`.
    pub(crate) fn alone(project: Project, branch: &str, base: &ObjectId) -> Result<Self> {
        let Project { repo, layout, settings } = &project;
        let config = CheckoutConfig::new(repo, layout, settings, branch, Cancel::default())?;
        config.move_base(base);
        Ok(Self::new(&Arc::new(project), config, BTreeMap::new()))
    }

    /// Cancels every check and `setup`.
    pub(crate) fn cancel_all(&self) {
        self.config.cancel_slots.cancel();
        self.config.cancel.cancel();
    }
}
