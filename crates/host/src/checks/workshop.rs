//! What the effects of one session share. Each runs in a thread of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::{PacketNumber, RunId, SlotNumber};
use dualloop_core::base::node::MAX_SLOTS;
use dualloop_core::config::Settings;
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::run::event::{Replay, Target};
use dualloop_core::run::state::State;

use super::secrets;
use super::verify::CleanCheckout;
use crate::checkout::{Checkout, CheckoutConfig};
use crate::git::{Repo, RunRefs};
use crate::remote::Fleet;
use crate::store::activity::{Activities, Activity};
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::process::Cancel;
use crate::sys::sync::locked;

/// Each is a whole checkout, with all that `setup` makes.
const MOST_SPARES: u32 = 4;

pub(crate) struct Workshop {
    pub(crate) repo: Arc<Repo>,
    pub(crate) layout: Layout,
    pub(crate) settings: Settings,
    pub(crate) run: RunId,
    pub(crate) target: Target,
    /// Set in a scheduled task's run.
    pub(crate) permissions: Option<TaskPermissions>,
    pub(crate) follows_a_skill: bool,
    /// The plan's task list, which the supervisor ticks.
    pub(crate) list: Option<String>,
    pub(crate) replay: Option<Replay>,
    pub(crate) refs: RunRefs,
    pub(crate) config: Arc<CheckoutConfig>,
    /// Ends the merge queue's checks and set-up.
    pub(crate) cancel: Cancel,
    /// Whoever holds a slot too takes the slot first.
    pub(crate) clean: Mutex<CleanCheckout>,
    pub(crate) activities: Arc<Mutex<Activities>>,
    /// Set if the session uses nodes.
    pub(crate) fleet: Option<Fleet>,
    pub(crate) secrets: secrets::Memory,
    slots: Mutex<BTreeMap<SlotNumber, Arc<Mutex<Checkout>>>>,
}

impl Workshop {
    pub(crate) fn new(
        repo: &Arc<Repo>,
        layout: &Layout,
        settings: &Settings,
        state: &State,
    ) -> Result<Self> {
        let branch = match &state.target {
            Target::Branch(name) => name,
            Target::DetachedHead => "main",
        };
        let (cancel, activities) = (Cancel::default(), Arc::default());
        let mut config = CheckoutConfig::new(repo, layout, settings, branch, cancel.clone())?;
        if state.session.policy.replay.is_some() {
            config.hide_refs_after(repo, &state.branch.base)?;
        }
        config.move_base(&state.branch.base);
        let fleet = Fleet::for_session(repo, layout, settings, state, &config, branch)?;
        let config = Arc::new(config);
        let clean = Checkout::new(Arc::clone(repo), Arc::clone(&config), layout, None);
        Ok(Self {
            repo: Arc::clone(repo),
            layout: layout.clone(),
            settings: settings.clone(),
            run: state.run.clone(),
            target: state.target.clone(),
            permissions: state.session.policy.task.clone(),
            follows_a_skill: state.follows_a_skill(),
            list: state.plan.list.clone(),
            replay: state.session.policy.replay.clone(),
            refs: RunRefs::new(&state.run),
            config,
            cancel,
            clean: Mutex::new(CleanCheckout::new(
                clean,
                state.plan.hidden_checks.clone(),
                settings.project.lint.clone(),
                Arc::clone(repo),
                Arc::clone(&activities),
            )),
            activities,
            fleet,
            secrets: secrets::Memory::default(),
            slots: Mutex::default(),
        })
    }

    /// Ends every check and set-up.
    pub(crate) fn cancel_all(&self) {
        self.config.cancel_slots.cancel();
        self.cancel.cancel();
    }

    pub(crate) fn slot(&self, number: SlotNumber) -> Arc<Mutex<Checkout>> {
        let (repo, config) = (Arc::clone(&self.repo), Arc::clone(&self.config));
        let new = || Arc::new(Mutex::new(Checkout::new(repo, config, &self.layout, Some(number))));
        Arc::clone(locked(&self.slots).entry(number).or_insert_with(new))
    }

    /// A slot here in which no worker runs, for seeing to what a node's word cannot settle.
    pub(crate) fn spare_slot(&self) -> Arc<Mutex<Checkout>> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let spare = |number| self.slot(SlotNumber(MAX_SLOTS + number));
        // Each user holds a count, whether it has the lock or waits for it.
        (1..=cores.min(MOST_SPARES)).map(spare).min_by_key(Arc::strong_count).unwrap_or(spare(1))
    }

    /// A slot here in which only git hooks run. No other lock is taken while it is held.
    pub(crate) fn hook_slot(&self) -> Arc<Mutex<Checkout>> {
        let slot = |number| self.slot(SlotNumber(MAX_SLOTS + MOST_SPARES + number));
        std::cmp::min_by_key(slot(1), slot(2), Arc::strong_count)
    }

    pub(crate) fn show(&self, packet: PacketNumber, doing: &str, usage: Usage) {
        locked(&self.activities)
            .packets
            .insert(packet, Activity { doing: doing.to_owned(), usage });
    }

    /// Tells the user something that blames no packet.
    pub(crate) fn notice(&self, notice: String) {
        self.config.notice(notice);
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        let of_fleet = self.fleet.as_ref().map(Fleet::take_notices).unwrap_or_default();
        [of_fleet, self.config.take_notices()].concat()
    }
}
