//! The git processes that stay, and answer one question after another.

use std::io;
use std::sync::Mutex;

use super::Git;
use crate::sys::error::{Error, Result};
use crate::sys::process::Coprocess;
use crate::sys::sync::locked;

/// Starting git costs more than most of what we ask of it, so these stay for the session.
#[derive(Default)]
pub(super) struct Residents {
    pub(super) reader: Resident,
    pub(super) differ: Resident,
    pub(super) tree_writer: Resident,
    pub(super) commit_writer: Resident,
    pub(super) ref_writer: Resident,
}

/// A long-lived git process, started when it is first needed and again after it fails.
#[derive(Default)]
pub(super) struct Resident(Mutex<Option<Coprocess>>);

impl Resident {
    pub(super) fn ask<T>(
        &self,
        git: impl FnOnce() -> Git,
        name: &str,
        exchange: impl FnOnce(&mut Coprocess) -> io::Result<T>,
    ) -> Result<T> {
        let mut resident = locked(&self.0);
        let mut process = match resident.take() {
            Some(process) => process,
            None => git().keep_running()?,
        };
        let answer = exchange(&mut process)
            .map_err(|error| Error::Git { command: name.into(), stderr: error.to_string() })?;
        *resident = Some(process);
        Ok(answer)
    }
}
