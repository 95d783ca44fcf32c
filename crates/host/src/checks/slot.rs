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
    /// Checks out `commit` and runs `setup` if it is due. Returns the `setup` that failed.
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// Prepares the slot for a second try: removes what the first left, and makes sure that `setup`
    /// has run on this tree.
    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// Whether `setup` is known to have run on exactly that commit's tree.
    fn has_set_up(&self, commit: &ObjectId) -> Result<bool>;
    fn run(&mut self, command: &str) -> Result<CommandOutput>;
    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>>;
    /// The stamp of each given file that exists. A node's slot returns none.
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
