//! What a node keeps for one supervisor: a mirror of its project, and warm slots.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::config::{SandboxMode, Settings};

use super::mirror::Mirror;
use crate::checkout::{Checkout, CheckoutConfig};
use crate::remote::wire::ProjectSpec;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::{Cancel, Job, Status};
use crate::sys::sync::locked;

const IDLE_AFTER: Duration = Duration::from_mins(10);
const ABANDONED_AFTER: Duration = Duration::from_hours(14 * 24);
/// A file that is written whenever a slot is used.
const LAST_USED: &str = "last-used";

pub(super) struct ClientState {
    pub(super) layout: Layout,
    pub(super) mirror: Mirror,
    slots: Mutex<BTreeMap<SlotNumber, Arc<Mutex<Option<WarmSlot>>>>>,
    /// The session that last asked for each slot, and what ends its command there.
    users: Mutex<BTreeMap<SlotNumber, (String, Cancel)>>,
}

pub(super) struct WarmSlot {
    pub(super) checkout: Checkout,
    /// The commit that its checks run on.
    pub(super) prepared: Option<ObjectId>,
    conditions: ProjectSpec,
}

impl ClientState {
    pub(super) fn new(folder: &Utf8Path) -> Self {
        let layout = Layout::in_folder(folder);
        Self {
            mirror: Mirror::new(layout.root()),
            layout,
            slots: Mutex::default(),
            users: Mutex::default(),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        unused_for(self.layout.scratch()).is_none_or(|time| time >= IDLE_AFTER)
    }

    pub(super) fn remove_if_abandoned(folder: &Utf8Path) -> Result<()> {
        if unused_for(folder).is_some_and(|time| time >= ABANDONED_AFTER) {
            [Layout::in_folder(folder).temporary(), folder]
                .into_iter()
                .try_for_each(files::remove)?;
        }
        Ok(())
    }

    pub(super) fn note_use(&self) -> Result<()> {
        let path = self.layout.scratch().join(LAST_USED);
        files::make_folder(self.layout.scratch())?;
        files::overwrite(&path, b"\n").map(drop).doing("write", path)
    }

    pub(super) fn job_folder(&self, slot: SlotNumber, order: &str) -> Utf8PathBuf {
        self.jobs(slot).join(order)
    }

    fn jobs(&self, slot: SlotNumber) -> Utf8PathBuf {
        self.layout.scratch().join(format!("jobs/{slot}"))
    }

    /// Ends a check that a killed supervisor has left in the slot, since nobody waits for it.
    pub(super) fn supersede(&self, slot: SlotNumber, conditions: &ProjectSpec, cancel: &Cancel) {
        let earlier =
            locked(&self.users).insert(slot, (conditions.session.clone(), cancel.clone()));
        if let Some((_, theirs)) = earlier.filter(|(session, _)| *session != conditions.session) {
            theirs.cancel();
        }
    }

    /// Has the slot to itself, for that order. A worker of any other is ended first.
    pub(super) fn in_slot<T>(
        &self,
        (number, order): (SlotNumber, &str),
        conditions: &ProjectSpec,
        own: &Settings,
        act: impl FnOnce(&mut WarmSlot) -> Result<T>,
    ) -> Result<T> {
        let slot = Arc::clone(locked(&self.slots).entry(number).or_default());
        let mut slot = locked(&slot);
        let others = self.jobs(number).read_dir_utf8().into_iter().flatten().flatten();
        others.filter(|job| job.file_name() != order).try_for_each(|job| end(job.path()))?;
        let warm = match slot.take().filter(|warm| warm.conditions == *conditions) {
            Some(warm) => warm,
            None => self.open_slot(number, conditions, own)?,
        };
        act(slot.insert(warm))
    }

    fn open_slot(
        &self,
        number: SlotNumber,
        conditions: &ProjectSpec,
        own: &Settings,
    ) -> Result<WarmSlot> {
        let mut settings = Settings { check_timeout: conditions.check_timeout, ..own.clone() };
        settings.project.setup.clone_from(&conditions.setup);
        settings.project.copy = conditions.copies.iter().flat_map(|_| "**".parse()).collect();
        settings.sandbox.writable.extend_from_slice(&conditions.sandbox.writable);
        // The node's owner may insist on a sandbox, and otherwise has what the project has.
        if own.sandbox.mode != SandboxMode::Required {
            settings.sandbox.mode = conditions.sandbox.mode;
        }
        let (repo, layout) = (self.mirror.repo()?, &self.layout);
        let mut config =
            CheckoutConfig::new(&repo, layout, &settings, &conditions.branch, Cancel::default())?;
        config.show_refs(&repo, &conditions.refs)?;
        config.vet()?;
        let checkout = Checkout::new(repo, Arc::new(config), layout, Some(number));
        Ok(WarmSlot { checkout, prepared: None, conditions: conditions.clone() })
    }
}

/// Ends the job in that folder if it still runs, and removes the folder.
pub(super) fn end(folder: &Utf8Path) -> Result<()> {
    let job = Job::at(folder);
    job.cancel();
    while job.wait(Duration::from_secs(1)).doing("watch", folder)? == Status::Running {
        job.cancel();
    }
    files::remove(folder)
}

fn unused_for(folder: &Utf8Path) -> Option<Duration> {
    Some(fs::metadata(folder.join(LAST_USED)).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
