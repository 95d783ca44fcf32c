//! Keeps a second machine out of a journal that is in use.
//!
//! A checkout may be shared with a VM, whose locks and memory its host cannot see. From there, a
//! running supervisor would seem to be gone, and opening its journal could lose events.

use std::fs;

use camino::Utf8PathBuf;
use dualloop_core::text::{one_line, shell_word};
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::sys::error::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Machine {
    name: String,
    /// Containers differ in name, but share a kernel and so its locks. A restart changes only this.
    kernel: String,
}

impl Machine {
    fn this() -> Self {
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Self { name, kernel }
    }
}

/// A file that names this machine for as long as it has a supervisor.
pub(super) struct Claim(Utf8PathBuf);

impl Claim {
    pub(super) fn make(layout: &Layout) -> Self {
        let path = layout.machine_claim();
        // A failure is ignored, since `clean` must work on a full disk.
        _ = fs::write(&path, serde_json::to_vec(&Machine::this()).unwrap_or_default());
        Self(path)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

pub(super) fn refuse_if_claimed_elsewhere(layout: &Layout) -> Result<()> {
    let (path, this) = (layout.machine_claim(), Machine::this);
    let claimed = fs::read(&path).ok().and_then(|it| serde_json::from_slice::<Machine>(&it).ok());
    match claimed.filter(|it| it.name != this().name && it.kernel != this().kernel) {
        None => Ok(()),
        Some(other) => Err(Error::Environment(format!(
            "the machine {} has a run in this checkout, so use dualloop there. If that run has \
             been killed, or this is a copy, `rm {}`.",
            one_line(&other.name, 80),
            shell_word(&path)
        ))),
    }
}
