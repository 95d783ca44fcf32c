//! A session's slots on this machine: the workers', and those for other uses.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use dualloop_core::base::id::SlotNumber;
use dualloop_core::base::node::MAX_SLOTS;

use crate::checkout::{Checkout, CheckoutConfig};
use crate::store::project::Project;
use crate::sys::sync::locked;

/// The limit on spare slots. Each is a whole checkout, with all that `setup` makes.
const MAX_SPARES: u32 = 4;

pub(crate) struct Slots {
    project: Arc<Project>,
    config: Arc<CheckoutConfig>,
    /// The slots, each of which is created on first use.
    slots: Mutex<BTreeMap<SlotNumber, Arc<Mutex<Checkout>>>>,
}

impl Slots {
    pub(super) fn new(project: &Arc<Project>, config: &Arc<CheckoutConfig>) -> Self {
        Self { project: Arc::clone(project), config: Arc::clone(config), slots: Mutex::default() }
    }

    pub(crate) fn slot(&self, number: SlotNumber) -> Arc<Mutex<Checkout>> {
        let (repo, config) = (Arc::clone(&self.project.repo), Arc::clone(&self.config));
        let new = || {
            let mut slot = Checkout::new(repo, config, &self.project.layout, number);
            if number.0 > MAX_SLOTS + MAX_SPARES {
                slot.purpose = "the git hooks".into();
            }
            Arc::new(Mutex::new(slot))
        };
        Arc::clone(locked(&self.slots).entry(number).or_insert_with(new))
    }

    /// A local slot in which no worker runs, for verifying work that was done on a node.
    pub(crate) fn spare_slot(&self) -> Arc<Mutex<Checkout>> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let spare = |number| self.slot(SlotNumber(MAX_SLOTS + number));
        // Pick the least busy: every thread that holds or awaits a slot's lock has a reference.
        (1..=cores.min(MAX_SPARES)).map(spare).min_by_key(Arc::strong_count).unwrap_or(spare(1))
    }

    /// A local slot in which only git hooks run. No other lock is taken while it is held.
    pub(super) fn hook_slot(&self) -> Arc<Mutex<Checkout>> {
        let slot = |number| self.slot(SlotNumber(MAX_SLOTS + MAX_SPARES + number));
        std::cmp::min_by_key(slot(1), slot(2), Arc::strong_count)
    }
}
