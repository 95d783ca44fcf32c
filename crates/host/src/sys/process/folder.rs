//! The files in a job's folder, which are all that a shim and a supervisor share.

use std::fs::{self, File};
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use super::JobOutcome;
use crate::sys::files::if_present;

/// Enough space for any outcome, except one with a very long reason.
const RESERVED_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Folder(pub Utf8PathBuf);

impl Folder {
    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn spec(&self) -> Utf8PathBuf {
        self.0.join("spec.json")
    }

    /// The file that is locked for as long as the job runs.
    pub fn lock(&self) -> Utf8PathBuf {
        self.0.join("lock")
    }

    /// A named pipe that the shim reads. A byte cancels the job, and a writer is woken when the
    /// shim ends.
    pub fn control(&self) -> Utf8PathBuf {
        self.0.join("control")
    }

    fn outcome(&self) -> Utf8PathBuf {
        self.0.join("outcome.json")
    }

    fn draft(&self) -> Utf8PathBuf {
        self.0.join("outcome.draft")
    }

    /// Reserves disk space for the outcome, in case the disk fills up during the job.
    pub fn reserve_outcome(&self) -> io::Result<()> {
        fs::write(self.draft(), [b' '; RESERVED_BYTES])
    }

    pub fn publish_outcome(&self, outcome: &JobOutcome) -> io::Result<()> {
        let mut draft = File::options().write(true).open(self.draft())?;
        draft.write_all(&serde_json::to_vec(outcome)?)?;
        fs::rename(self.draft(), self.outcome())
    }

    /// Reads the outcome. One that a power cut left incomplete counts as missing.
    pub fn read_outcome(&self) -> io::Result<Option<JobOutcome>> {
        let bytes = if_present(fs::read(self.outcome()))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}
