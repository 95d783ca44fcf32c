//! A candidate's place in the merge queue, as the thread that checks it sees it.

use dualloop_core::run::queue::BranchPosition;
use dualloop_core::run::state::CandidateId;

use crate::sys::error::Result;
use crate::sys::process::Cancel;
use crate::sys::sync::Watched;

pub(crate) struct Turn {
    pub(super) candidate: CandidateId,
    /// Cancelled when the candidate can no longer land.
    pub(crate) cancel: Cancel,
    /// Where the run's branch is, once all that were ahead have landed.
    position: Watched<Option<BranchPosition>>,
}

impl Turn {
    pub(crate) fn new(candidate: CandidateId, cancel: Cancel) -> Self {
        Self { candidate, cancel, position: Watched::default() }
    }

    pub(crate) fn set(&self, position: Option<BranchPosition>) {
        if position.is_some() {
            self.position.change(|known| *known = position);
        }
    }

    pub(super) fn has_come(&self) -> bool {
        self.position.read(Option::is_some)
    }

    pub(super) fn wait(&self) -> Result<BranchPosition> {
        self.position.wait(&self.cancel, |position| position.clone())
    }
}
