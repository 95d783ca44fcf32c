//! Files the requests of accepted work.
//!
//! It does so before the acceptance is journalled. After a kill the run therefore either comes to
//! the same keys again, or has filed them.

use std::collections::BTreeSet;

use dualloop_core::action::accepted;
use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::event::Event;
use dualloop_core::run::state::State;

use super::ledger::Ledger;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::failpoint;

#[derive(Default)]
pub(crate) struct ActionRecorder {
    filed: BTreeSet<PacketNumber>,
}

impl ActionRecorder {
    /// [`Self::file`] looks at every packet, so it is worth calling only after such an event.
    pub(crate) fn may_accept_work(event: &Event) -> bool {
        matches!(
            event,
            Event::Merged { .. } | Event::Concluded { .. } | Event::SessionClosed { .. }
        )
    }

    pub(crate) fn file(&mut self, project: &Project, state: &State) -> Result<()> {
        self.file_as(project, state, false)
    }

    /// For the state that the journal had before this session. Its requests were filed, so one that
    /// is missing was lost with the ledger and may have run. It waits for the user's word.
    pub(crate) fn file_again(&mut self, project: &Project, journalled: &State) -> Result<()> {
        self.file_as(project, journalled, true)
    }

    fn file_as(&mut self, project: &Project, state: &State, must_ask: bool) -> Result<()> {
        let Project { layout, settings, .. } = project;
        for progress in state.worklist.planned() {
            let requests = accepted(state, progress, settings);
            if requests.is_empty() || !self.filed.insert(progress.number) {
                continue;
            }
            let mut ledger = Ledger::open(layout)?;
            for (mut request, refusal) in requests {
                request.confirm |= must_ask;
                failpoint::pass("before-action-filed");
                ledger.add(layout, request, true, refusal)?;
                failpoint::pass("after-action-filed");
            }
        }
        Ok(())
    }
}
