//! The git processes that stay, and answer one question after another.

use std::io;
use std::sync::Mutex;

use super::Git;
use crate::sys::error::{Error, Result};
use crate::sys::process::Coprocess;
use crate::sys::sync::locked;

/// Starting git costs more than most of what we ask of it, so these stay for the session.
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
            None => git().keep_running()?,
        };
        let answer = exchange(&mut process)
            .map_err(|error| Error::Git { command: name.into(), stderr: error.to_string() })?;
        *batch = Some(process);
        Ok(answer)
    }
}
