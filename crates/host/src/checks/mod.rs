//! Runs checks and hooks for the gates: a pool of checkouts, an executor, and the keys under which
//! results are cached.

mod executor;
pub(crate) mod hooks;
mod pool;
mod runner;
pub(crate) mod secrets;
pub(crate) mod slot;

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::config::Settings;
use dualloop_gates::{Change, Purpose, Report, Requirements, verify};

use self::pool::Pool;
pub(crate) use self::runner::{InSlot, Runner};
use crate::checkout::CheckoutConfig;
use crate::git::Repo;
use crate::sandbox;
use crate::store::layout::Layout;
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

    /// The checks of work on `base` that belongs to no run.
    pub(crate) fn alone(project: Project, base: &ObjectId) -> Result<Self> {
        let Project { repo, layout, settings } = &project;
        let config = CheckoutConfig::new(repo, layout, settings, "main", Cancel::default())?;
        config.validate()?;
        config.move_base(base);
        Ok(Self::new(&Arc::new(project), config, BTreeMap::new()))
    }

    /// Cancels every check and `setup`.
    pub(crate) fn cancel_all(&self) {
        self.config.cancel_slots.cancel();
        self.config.cancel.cancel();
    }
}

/// Runs every gate on a change outside any run, in a clean checkout that is kept in `folder`.
pub fn verify_alone(
    change: &Change,
    mut repo: Repo,
    settings: Settings,
    folder: &Utf8Path,
) -> Result<Report> {
    let layout = Layout::in_folder(folder);
    repo.set_temp_folder(layout.durable());
    let requirements = Requirements::of_project(&settings, Purpose::Merge);
    let checks = Checks::alone(Project { repo: Arc::new(repo), layout, settings }, &change.base)?;
    verify(change, &requirements, &mut Runner::new(&checks))
}
