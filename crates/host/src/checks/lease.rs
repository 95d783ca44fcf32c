//! One clean checkout of the pool, here or on a node, and what is known of its contents.

use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::node::SlotId;
use dualloop_gates::check::{CommandOutput, Prepared};

use super::Checks;
use crate::checkout::{Checkout, CleanResult, CleanStep, describe_number};
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::Cancel;

pub(super) struct Lease {
    pub(super) id: SlotId,
    /// The runner that is using it, or has parked it.
    pub(super) holder: Option<u64>,
    pub(super) prepared: Option<Prepared>,
    /// The prepared commit, if `setup` has run on exactly its tree.
    pub(super) set_up_for: Option<ObjectId>,
    /// Steps with no result. They go with the next that has one, which saves a node's round trips.
    deferred: Vec<CleanStep>,
    local: Option<Checkout>,
}

impl Lease {
    pub(super) fn new(id: SlotId) -> Self {
        Self {
            id,
            holder: None,
            prepared: None,
            set_up_for: None,
            deferred: Vec::new(),
            local: None,
        }
    }

    /// Gives it to another runner. Output that the last one kept provisionally is given up.
    pub(super) fn hand_to(&mut self, holder: u64) {
        self.deferred.push(CleanStep::Settle { is_accepted: false });
        self.holder = Some(holder);
    }

    /// Takes the step. Returns the output of its check, or of the `setup` that failed.
    pub(super) fn take_step(
        &mut self,
        step: CleanStep,
        checks: &Checks,
        purpose: &str,
        cancel: &Cancel,
    ) -> Result<Option<CommandOutput>> {
        let setup = &checks.project.settings.project.setup;
        let command = match &step {
            CleanStep::Run { command, .. } => Some(command.clone()),
            CleanStep::Prepare { .. } if !setup.is_empty() => Some("setup".into()),
            _ => None,
        };
        self.deferred.push(step);
        let result = match (&self.id.node, checks.pool.nodes.as_ref(), command) {
            (Some(node), Some(nodes), Some(command)) => {
                let place = format!("{} of {node}", describe_number(self.id.number));
                let _shown = checks.config.reporter.running(&command, purpose, place);
                let steps = std::mem::take(&mut self.deferred);
                nodes.take_steps((node, self.id.number), steps, checks.config.base(), cancel)
            }
            (Some(_), ..) => return Ok(None),
            (None, ..) => self.take_steps_here(checks, purpose, cancel),
        };
        match result {
            Ok(CleanResult { output, set_up_for }) => {
                self.set_up_for = set_up_for;
                Ok(output)
            }
            Err(error) => Err(self.fail(error, checks)),
        }
    }

    fn take_steps_here(
        &mut self,
        checks: &Checks,
        purpose: &str,
        cancel: &Cancel,
    ) -> Result<CleanResult> {
        let Checks { project, config, .. } = checks;
        let checkout = self.local.get_or_insert_with(|| {
            Checkout::new(
                Arc::clone(&project.repo),
                Arc::clone(config),
                &project.layout,
                self.id.number,
            )
        });
        (checkout.cancel, checkout.purpose) = (cancel.clone(), purpose.into());
        checkout.take_steps(&std::mem::take(&mut self.deferred))
    }

    /// Forgets what the checkout holds, and keeps further checks from a node that has failed.
    fn fail(&mut self, error: Error, checks: &Checks) -> Error {
        (self.prepared, self.set_up_for) = (None, None);
        self.deferred.push(CleanStep::Settle { is_accepted: false });
        match (&error, &self.id.node) {
            (Error::Node(NodeFault::Cancelled), _) => return Error::Cancelled,
            (Error::Node(fault), Some(node)) => {
                checks.pool.record_fault(node, fault);
                checks.config.notice(format!("Checks were taken away from {node}. {fault}"));
            }
            _ => {}
        }
        error
    }
}
