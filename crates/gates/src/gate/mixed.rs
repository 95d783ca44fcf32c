//! Makes commits that mix the old and the new versions of a change's files.

use dualloop_core::base::id::ObjectId;

use super::{Context, GateResult};
use crate::change::{FileChange, Version};
use crate::runner::CheckRunner;
use crate::test_side;

/// The change, with some of its files reverted.
pub(super) struct Mixed<'a> {
    pub(super) commit: ObjectId,
    pub(super) reverted: Vec<&'a FileChange>,
    /// Whether reverting restores something from the base, rather than only removing new files.
    pub(super) restores: bool,
}

pub(super) enum Mix<'a> {
    Made(Mixed<'a>),
    /// There is nothing to revert.
    Same,
    /// A file and a folder would have the same path.
    Impossible,
}

impl<'a, R: CheckRunner> Context<'a, R> {
    /// Commits the versions that `choose` picks. It is given each file, and whether the file is
    /// new.
    pub(super) fn mix(
        &mut self,
        choose: impl Fn(&FileChange, bool) -> Version,
    ) -> GateResult<R, Mix<'a>> {
        let diff = self.diff()?;
        let (mut versions, mut reverted, mut restores) = (Vec::new(), Vec::new(), false);
        for (entry, text) in diff.entries.iter().zip(&diff.texts) {
            let version = choose(text, entry.old.is_none());
            if version != Version::New {
                restores |= entry.old.is_some()
                    || (test_side::overrides_makefile(text)
                        && self.runner.exists(&self.change.base, "Makefile")?);
                reverted.push(text);
            }
            versions.push(version);
        }
        if reverted.is_empty() {
            return Ok(Mix::Same);
        }
        let commit = self.runner.mix(self.change, &versions)?;
        Ok(commit.map_or(Mix::Impossible, |commit| Mix::Made(Mixed { commit, reverted, restores })))
    }
}
