//! Runs checks and hooks for the gates: the slots, the pool of clean checkouts, and the keys
//! under which results are cached.

mod exclusion;
pub(crate) mod hooks;
mod lease;
mod pool;
mod repository;
mod runner;
pub(crate) mod secrets;
pub(crate) mod slot;
mod slots;
mod stored;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::node::Label;
use dualloop_core::run::state::CandidateId;
use dualloop_gates::check::CheckHistory;

use self::pool::Pool;
pub(crate) use self::pool::TrustedNodes;
pub(crate) use self::runner::{InSlot, Runner};
pub(crate) use self::stored::{have_worked, record_working};
pub(crate) use self::turn::Turn;
use crate::checkout::CheckoutConfig;
use crate::sandbox;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::process::Cancel;
use crate::sys::sync::Watched;

/// What one session needs in order to verify a change.
pub(crate) struct Checks {
    pub(crate) project: Arc<Project>,
    pub(crate) config: Arc<CheckoutConfig>,
    pub(crate) slots: slots::Slots,
    pub(crate) pool: Pool,
    history: Mutex<CheckHistory>,
    /// The candidates whose first results are still to come, each with its tree.
    awaited: Watched<BTreeMap<CandidateId, ObjectId>>,
    exclusion: Watched<exclusion::Exclusion>,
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
        checkouts: u32,
        nodes: Option<Arc<dyn TrustedNodes>>,
    ) -> Self {
        let (config, settings) = (Arc::new(config), &project.settings);
        let environment = stored::lasting_environment();
        let sandbox = (&settings.sandbox, sandbox::level(settings.sandbox.mode));
        let conditions = (&settings.project.setup, settings.check_timeout, sandbox, environment);
        Self {
            project: Arc::clone(project),
            slots: slots::Slots::new(project, &config),
            pool: Pool::new(checkouts, nodes),
            history: Mutex::default(),
            awaited: Watched::default(),
            exclusion: Watched::default(),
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
        Ok(Self::new(&Arc::new(project), config, BTreeMap::new(), 1, None))
    }

    /// The labels that a node needs in order to check work that is made `on` these. A packet's own
    /// count only if a trusted node has them.
    pub(crate) fn labels_for(&self, on: &[Label]) -> Vec<Label> {
        let always = self.pool.nodes.iter().flat_map(|_| &self.project.settings.remote.checks_on);
        let own = on.iter().filter(|_| self.pool.has_seen(on));
        Vec::from_iter(always.chain(own).cloned().collect::<BTreeSet<_>>())
    }

    /// Cancels every check and `setup`.
    pub(crate) fn cancel_all(&self) {
        self.config.cancel_slots.cancel();
        self.config.cancel.cancel();
    }
}
