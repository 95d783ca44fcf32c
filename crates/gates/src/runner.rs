//! The interface through which the gates run commands.

use dualloop_core::base::id::ObjectId;

use crate::change::Repository;
use crate::check::{Check, CheckHistory, CheckKey, CommandOutput, Freshness, Unverifiable};

/// A checkout in which commands run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The checkout in which the change was made. It gives quick feedback, and decides nothing.
    Slot,
    /// A checkout that no worker has touched.
    Clean,
}

/// Runs commands at a commit and reports their results. It makes no decisions.
pub trait CheckRunner: Repository<Error: From<Unverifiable>> {
    /// Checks out that commit, and runs `setup` if needed. Returns the output of `setup` if it
    /// failed.
    fn prepare(
        &mut self,
        place: Place,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>, Self::Error>;
    /// Whether `setup` last ran there on that commit's files, or there is none to run.
    fn has_set_up(&mut self, place: Place, commit: &ObjectId) -> Result<bool, Self::Error>;
    fn run(&mut self, place: Place, command: &str) -> Result<CommandOutput, Self::Error>;
    /// Makes the clean checkout run `setup` when it is next prepared.
    fn forget_set_up(&mut self);
    /// Keeps what the clean checkout has built for that commit, up to the first failing command.
    fn keep_build_output(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<(), Self::Error>;
    /// The commit of the user's branch on which all unmerged work is based.
    fn target(&self) -> Option<ObjectId>;
    fn key(&mut self, commit: &ObjectId, check: &Check) -> Result<CheckKey, Self::Error>;
    fn history(&mut self) -> &mut CheckHistory;
    /// The pass that was stored under that key, perhaps by an earlier session.
    fn stored_pass(&mut self, key: &CheckKey) -> Option<CommandOutput>;
    fn store_pass(&mut self, key: &CheckKey, output: &CommandOutput);
    /// Tells the user something that is not the change's fault.
    fn notice(&mut self, notice: String);
    /// Called when the change's own checks have ended, before other commits are prepared.
    fn checks_ended(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
