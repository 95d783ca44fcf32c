//! Makes commits that mix the old and the new versions of a change's files.

use dualloop_core::base::id::ObjectId;

use super::{Context, Outcome};
use crate::change::{FileChange, Version};
use crate::runner::CheckRunner;
use crate::test_side;

/// The change, with some of its files taken back.
pub(super) struct Mixed<'a> {
    pub(super) commit: ObjectId,
    pub(super) taken_back: Vec<&'a FileChange>,
    /// Whether that restores anything of the base's, and does not only remove new files.
    pub(super) restores: bool,
}

pub(super) enum Mix<'a> {
    Made(Mixed<'a>),
    /// There is nothing to take back.
    Same,
    /// A file and a folder have changed places.
    Impossible,
}

impl<'a, R: CheckRunner> Context<'a, R> {
    /// `choose` is given each file, and whether the change adds it.
    pub(super) fn mix(
        &mut self,
        choose: impl Fn(&FileChange, bool) -> Version,
    ) -> Outcome<R, Mix<'a>> {
        let diff = self.diff()?;
        let (mut versions, mut taken_back, mut restores) = (Vec::new(), Vec::new(), false);
        for (entry, text) in diff.entries.iter().zip(&diff.texts) {
            let version = choose(text, entry.old.is_none());
            if version != Version::New {
                restores |= entry.old.is_some()
                    || (test_side::outranks_makefile(text)
                        && self.runner.exists(&self.change.base, "Makefile")?);
                taken_back.push(text);
            }
            versions.push(version);
        }
        if taken_back.is_empty() {
            return Ok(Mix::Same);
        }
        let commit = self.runner.mix(self.change, &versions)?;
        Ok(commit
            .map_or(Mix::Impossible, |commit| Mix::Made(Mixed { commit, taken_back, restores })))
    }
}
