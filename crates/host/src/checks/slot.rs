//! What verification needs of a slot, on this machine or on a node.

use std::collections::BTreeMap;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Work;
use dualloop_gates::check::CommandOutput;

use crate::checkout::{Checkout, Stamp};
use crate::sys::error::Result;

/// What the gates need of a slot.
pub(crate) trait Slot {
    /// Fills it with that commit. Returns the `setup` that failed.
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// The same for a second try: without what the first left, and with `setup` run on this tree.
    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// Whether `setup` is known to have run on that commit's very files.
    fn has_set_up(&self, commit: &ObjectId) -> Result<bool>;
    fn run(&mut self, command: &str) -> Result<CommandOutput>;
    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>>;
    /// Of those of the files that exist. A node's slot tells of none.
    fn stamps(&self, _: &[RepoPath]) -> BTreeMap<RepoPath, Stamp> {
        BTreeMap::new()
    }
}

impl Slot for Checkout {
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.prepare(commit)
    }

    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.prepare_again(commit)
    }

    fn has_set_up(&self, commit: &ObjectId) -> Result<bool> {
        self.has_set_up(commit)
    }

    fn run(&mut self, command: &str) -> Result<CommandOutput> {
        self.check(command)
    }

    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>> {
        self.snapshot(base)
    }

    fn stamps(&self, paths: &[RepoPath]) -> BTreeMap<RepoPath, Stamp> {
        self.stamps(paths)
    }
}
