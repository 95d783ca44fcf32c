//! What supervisors and nodes say to each other.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::base::node::{Node, NodeName, is_plain_name};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::{AgentDefinition, Sandbox};
use serde::{Deserialize, Serialize};

use crate::checkout::Refs;
use crate::store::activity::Activity;
use crate::sys::node_fault::NodeFault;
use crate::worker::{Assignment, Brief, WorkerReturn};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Announcement {
    #[serde(flatten)]
    pub(super) node: Node,
    /// Tells two machines that have chosen one name apart.
    #[serde(default)]
    pub(super) machine: String,
    /// How many attempts it has of each site, running or queued.
    #[serde(default)]
    pub(super) attempts: BTreeMap<String, u32>,
    /// The orders that it has in hand, by address, and for how long each has stood still.
    #[serde(default)]
    pub(super) orders: BTreeMap<String, Duration>,
}

impl Announcement {
    pub(super) fn as_seen_by(&self, instance: Option<&str>) -> Node {
        let others = self.attempts.iter().filter(|(theirs, _)| Some(theirs.as_str()) != instance);
        let lent_to_others = others.fold(0, |all: u32, (_, count)| all.saturating_add(*count));
        Node { lent_to_others, ..self.node.clone() }.printable()
    }
}

/// Names one order, and with it its answer, its cancellation and its objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) node: NodeName,
    /// The supervisor's checkout and site. A node keeps each site's work apart.
    pub(super) instance: String,
    pub(super) order: String,
}

impl Address {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let [node, instance, order] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        let address =
            Self { node: node.parse().ok()?, instance: instance.into(), order: order.into() };
        (is_plain_name(instance) && is_plain_name(order)).then_some(address)
    }

    pub(super) fn object(&self, kind: &str) -> String {
        format!("{self}.{kind}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.node, self.instance, self.order)
    }
}

/// The object that goes with an order or its answer.
pub(super) const PARCEL: &str = "parcel";

#[derive(Serialize, Deserialize)]
pub(super) struct NodeRequest {
    pub(super) conditions: ProjectSpec,
    pub(super) slot: SlotNumber,
    /// Where git shows the target branch.
    pub(super) base: Option<ObjectId>,
    pub(super) ask: NodeCommand,
}

/// The project's settings that a slot depends on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ProjectSpec {
    /// Differs from one session to the next, so that a node looks at everything afresh.
    pub(super) session: String,
    pub(super) branch: String,
    /// The other branches that a check may compare with.
    pub(super) refs: Refs,
    pub(super) setup: Vec<String>,
    pub(super) check_timeout: Duration,
    pub(super) sandbox: Sandbox,
    /// Stands for the `copy` files, if they travel.
    pub(super) copies: Option<String>,
}

/// Each is answered with what its comment names.
#[derive(Serialize, Deserialize)]
pub(super) enum NodeCommand {
    /// [`crate::worker::ResultChannel`]
    Meet { agent: AgentSpec },
    /// [`Lacking`]
    Hold { needs: Vec<Need> },
    /// Nothing. Its parcel is a bundle, and `notes` are files of the git directory.
    TakeCommit { need: Need, notes: BTreeMap<String, String> },
    /// Nothing. Its parcel is an archive.
    TakeCopies,
    /// [`Worked`], and a bundle if there is work. With no brief, nothing new is started.
    Work { assignment: Box<Assignment>, agent: AgentSpec, brief: Option<Brief> },
    /// The `setup` that failed, if one did.
    Prepare { commit: ObjectId },
    /// The same, for a second try of the checks.
    PrepareAgain { commit: ObjectId },
    /// [`dualloop_gates::check::CommandOutput`]. `at` is the commit that the slot was prepared for.
    Run { at: ObjectId, command: String },
    /// The work if there is any, and its bundle.
    Snapshot { base: ObjectId },
}

/// An agent's name, and its definition if that is a `command`. No other definition travels.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AgentSpec {
    pub(super) name: String,
    pub(super) definition: Option<AgentDefinition>,
}

/// A commit of the project's, or of one of its submodules.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Need {
    pub(super) submodule: Option<RepoPath>,
    pub(super) commit: ObjectId,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lacking {
    /// The position of the first need that is not met, and the commits of that repository.
    pub(super) commit: Option<(usize, Vec<String>)>,
    pub(super) copies: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Worked {
    pub(super) returned: WorkerReturn,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer<T> {
    pub(super) outcome: Result<T, NodeFault>,
    pub(super) notices: Vec<String>,
}

/// How an order is getting on. It is not stored, and any may be missed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct News {
    pub(super) activity: Activity,
    /// Other attempts have all of the node's slots.
    #[serde(default)]
    pub(super) is_queued: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}
