//! The interface through which the gates run commands.

use std::ops::DerefMut;

use dualloop_core::base::id::ObjectId;

use crate::change::Repository;
use crate::check::{
    Check, CheckHistory, CheckKey, CommandOutput, Freshness, Prepared, Unverifiable,
};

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
    fn forget_set_up(&mut self) -> Result<(), Self::Error>;
    /// Keeps what the clean checkout has built for that commit, up to the first failing command.
    fn keep_build_output(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<(), Self::Error>;
    /// The commit of the user's branch on which all unmerged work is based.
    fn target(&self) -> Option<ObjectId>;
    fn key(&mut self, commit: &ObjectId, check: &Check) -> Result<CheckKey, Self::Error>;
    /// What all of the session's checkouts share. No other call may be made while it is held.
    fn history(&mut self) -> impl DerefMut<Target = CheckHistory>;
    /// Takes a clean checkout, if it has none: one that is prepared for that commit, if that is free.
    fn reserve_for(&mut self, _commit: &ObjectId) -> Result<(), Self::Error> {
        Ok(())
    }
    /// What is in the clean checkout that this runner uses, if it uses one.
    fn prepared(&mut self) -> Option<&mut Option<Prepared>>;
    /// Waits for that result, if a runner ahead of this one is about to have it.
    fn await_result(&mut self, _key: &CheckKey) -> Result<(), Self::Error> {
        Ok(())
    }
    /// Called once each check has run on the change, so that others need wait no longer.
    fn results_are_in(&mut self) {}
    /// Waits until the change's base has been accepted. Until then a failure may be the base's.
    fn await_base(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
    /// The pass that was stored under that key, perhaps by an earlier session.
    fn stored_pass(&mut self, key: &CheckKey) -> Option<CommandOutput>;
    /// Stores a pass. `None` removes it.
    fn store_pass(&mut self, key: &CheckKey, output: Option<&CommandOutput>);
    /// Tells the user something that is not the change's fault.
    fn notice(&mut self, notice: String);
    /// Called when the change's own checks have ended, before other commits are prepared.
    fn checks_ended(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
