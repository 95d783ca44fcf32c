//! Runs deciding checks in the clean checkouts of trusted nodes.

use std::sync::Arc;
use std::time::Duration;

use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::base::node::{Node, NodeName, NodePolicy};

use super::wire::NodeCommand;
use super::{Fleet, RemoteSlot};
use crate::checkout::{CleanResult, CleanStep};
use crate::checks::TrustedNodes;
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::Result;
use crate::sys::process::Cancel;

pub(crate) struct Trusted {
    pub(crate) project: Arc<Project>,
    pub(crate) run: Arc<Run>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) policy: NodePolicy,
}

impl TrustedNodes for Trusted {
    fn present(&self) -> Vec<Node> {
        self.fleet.nodes().into_iter().filter(|node| node.takes_checks(&self.policy)).collect()
    }

    fn patience(&self) -> Duration {
        self.policy.patience
    }

    fn take_steps(
        &self,
        (node, number): (&NodeName, SlotNumber),
        steps: Vec<CleanStep>,
        target: Option<ObjectId>,
        cancel: &Cancel,
    ) -> Result<CleanResult> {
        let (Self { project, run, fleet, .. }, is_cancelled) = (self, || cancel.is_cancelled());
        let checkout =
            RemoteSlot::new(project, run, (fleet, node), number, &is_cancelled, &|_, _| {})
                .showing_target_at(target);
        let commits = steps.iter().filter_map(|step| match step {
            CleanStep::Prepare { commit, .. } => Some(commit),
            _ => None,
        });
        let commits: Vec<_> = commits.collect();
        if !commits.is_empty() {
            checkout.send_missing(commits)?;
        }
        checkout.call(NodeCommand::Check { steps })
    }
}
