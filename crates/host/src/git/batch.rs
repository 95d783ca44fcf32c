//! Long-lived git processes, which answer one request after another.

use std::io;
use std::sync::Mutex;

use super::Git;
use crate::sys::error::{Error, Result};
use crate::sys::process::Coprocess;
use crate::sys::sync::locked;

/// The processes that are kept for the session, since starting git costs more than most requests.
#[derive(Default)]
pub(super) struct BatchProcesses {
    pub(super) reader: BatchProcess,
    pub(super) differ: BatchProcess,
    pub(super) tree_writer: BatchProcess,
    pub(super) commit_writer: BatchProcess,
    pub(super) ref_writer: BatchProcess,
}

/// A long-lived git process, started when it is first needed and again after it fails.
#[derive(Default)]
pub(super) struct BatchProcess(Mutex<Option<Coprocess>>);

impl BatchProcess {
    pub(super) fn ask<T>(
        &self,
        git: impl FnOnce() -> Git,
        name: &str,
        exchange: impl FnOnce(&mut Coprocess) -> io::Result<T>,
    ) -> Result<T> {
        let mut batch = locked(&self.0);
        let mut process = match batch.take() {
            Some(process) => process,
            None => git().start_coprocess()?,
        };
        let answer = exchange(&mut process)
            .map_err(|error| Error::Git { command: name.into(), stderr: error.to_string() })?;
        *batch = Some(process);
        Ok(answer)
    }
}
