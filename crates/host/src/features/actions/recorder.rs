//! Stores the action requests of accepted work in the ledger.
//!
//! It does so before the acceptance is journalled. After a kill, the run has therefore either
//! stored the requests already, or will produce the same keys again.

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
    stored: BTreeSet<PacketNumber>,
}

impl ActionRecorder {
    /// Whether this event can accept work. [`Self::store`] looks at every packet, so it is worth
    /// calling only after such an event.
    pub(crate) fn may_accept_work(event: &Event) -> bool {
        matches!(
            event,
            Event::Merged { .. } | Event::Concluded { .. } | Event::SessionClosed { .. }
        )
    }

    pub(crate) fn store(&mut self, project: &Project, state: &State) -> Result<()> {
        self.store_requests(project, state, false)
    }

    /// Restores the requests of the state that the journal had before this session. They were all
    /// stored, so a missing one was lost with the ledger and may have run. It therefore waits for
    /// the user's approval.
    pub(crate) fn restore(&mut self, project: &Project, journalled: &State) -> Result<()> {
        self.store_requests(project, journalled, true)
    }

    fn store_requests(
        &mut self,
        project: &Project,
        state: &State,
        must_confirm: bool,
    ) -> Result<()> {
        let Project { layout, settings, .. } = project;
        for progress in state.worklist.planned() {
            let requests = accepted(state, progress, settings);
            if requests.is_empty() || !self.stored.insert(progress.number) {
                continue;
            }
            let mut ledger = Ledger::open(layout)?;
            for (mut request, refusal) in requests {
                request.confirm |= must_confirm;
                failpoint::pass("before-action-filed");
                ledger.add(layout, request, true, refusal)?;
                failpoint::pass("after-action-filed");
            }
        }
        Ok(())
    }
}
