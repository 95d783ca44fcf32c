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
use crate::sys::process::{Cancel, Job, JobStatus};
use crate::sys::sync::locked;

const IDLE_AFTER: Duration = Duration::from_mins(10);
const ABANDONED_AFTER: Duration = Duration::from_hours(14 * 24);
/// A file that is written whenever a slot is used.
const LAST_USED: &str = "last-used";

pub(super) struct ClientState {
    pub(super) layout: Layout,
    pub(super) mirror: Mirror,
    slots: Mutex<BTreeMap<SlotNumber, Arc<Mutex<Option<WarmSlot>>>>>,
    /// For each slot, the session that last used it and the handle that cancels its command there.
    users: Mutex<BTreeMap<SlotNumber, (String, Cancel)>>,
}

pub(super) struct WarmSlot {
    pub(super) checkout: Checkout,
    /// The commit that its checks run on.
    pub(super) prepared: Option<ObjectId>,
    project_spec: ProjectSpec,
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

    pub(super) fn record_use(&self) -> Result<()> {
        let path = self.layout.scratch().join(LAST_USED);
        files::make_folder(self.layout.scratch())?;
        files::overwrite(&path, b"\n").map(drop).doing("write", path)
    }

    pub(super) fn job_folder(&self, slot: SlotNumber, request_id: &str) -> Utf8PathBuf {
        self.jobs(slot).join(request_id)
    }

    fn jobs(&self, slot: SlotNumber) -> Utf8PathBuf {
        self.layout.scratch().join(format!("jobs/{slot}"))
    }

    /// Records this session as the slot's user, and cancels any check that an earlier session left
    /// running there. Its supervisor was killed, so nobody waits for it.
    pub(super) fn supersede(&self, slot: SlotNumber, project_spec: &ProjectSpec, cancel: &Cancel) {
        let earlier =
            locked(&self.users).insert(slot, (project_spec.session.clone(), cancel.clone()));
        if let Some((_, theirs)) = earlier.filter(|(session, _)| *session != project_spec.session) {
            theirs.cancel();
        }
    }

    /// Runs `act` with exclusive use of the slot, for that request. Any other request's worker in
    /// the slot is ended first.
    pub(super) fn in_slot<T>(
        &self,
        (number, request_id): (SlotNumber, &str),
        project_spec: &ProjectSpec,
        own: &Settings,
        act: impl FnOnce(&mut WarmSlot) -> Result<T>,
    ) -> Result<T> {
        let slot = Arc::clone(locked(&self.slots).entry(number).or_default());
        let mut slot = locked(&slot);
        let others = self.jobs(number).read_dir_utf8().into_iter().flatten().flatten();
        others.filter(|job| job.file_name() != request_id).try_for_each(|job| end(job.path()))?;
        let warm = match slot.take().filter(|warm| warm.project_spec == *project_spec) {
            Some(warm) => warm,
            None => self.open_slot(number, project_spec, own)?,
        };
        act(slot.insert(warm))
    }

    fn open_slot(
        &self,
        number: SlotNumber,
        project_spec: &ProjectSpec,
        own: &Settings,
    ) -> Result<WarmSlot> {
        let mut settings = Settings { check_timeout: project_spec.check_timeout, ..own.clone() };
        settings.project.setup.clone_from(&project_spec.setup);
        settings.project.copy = project_spec.copies.iter().flat_map(|_| "**".parse()).collect();
        settings.sandbox.writable.extend_from_slice(&project_spec.sandbox.writable);
        settings.sandbox.readable.extend_from_slice(&project_spec.sandbox.readable);
        settings.sandbox.hidden.extend_from_slice(&project_spec.sandbox.hidden);
        settings.sandbox.env.extend_from_slice(&project_spec.sandbox.env);
        // The project's sandbox mode applies, unless the node's owner requires a sandbox.
        if own.sandbox.mode != SandboxMode::Required {
            settings.sandbox.mode = project_spec.sandbox.mode;
        }
        let (repo, layout) = (self.mirror.repo()?, &self.layout);
        let mut config =
            CheckoutConfig::new(&repo, layout, &settings, &project_spec.branch, Cancel::default())?;
        config.show_refs(&repo, &project_spec.refs)?;
        config.validate()?;
        let checkout = Checkout::new(repo, Arc::new(config), layout, number);
        Ok(WarmSlot { checkout, prepared: None, project_spec: project_spec.clone() })
    }
}

/// Ends the job in that folder if it still runs, and removes the folder.
pub(super) fn end(folder: &Utf8Path) -> Result<()> {
    let job = Job::at(folder);
    job.cancel();
    while job.wait(Duration::from_secs(1)).doing("watch", folder)? == JobStatus::Running {
        job.cancel();
    }
    files::remove(folder)
}

fn unused_for(folder: &Utf8Path) -> Option<Duration> {
    Some(fs::metadata(folder.join(LAST_USED)).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
