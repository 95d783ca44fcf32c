//! The messages that supervisors and nodes exchange.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::base::node::{Node, NodeName, is_plain_name};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::{AgentDefinition, SandboxSettings};
use serde::{Deserialize, Serialize};

use crate::checkout::{CleanStep, Refs};
use crate::store::activity::Activity;
use crate::sys::node_fault::NodeFault;
use crate::worker::{Assignment, Brief, WorkerReturn};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Announcement {
    #[serde(flatten)]
    pub(super) node: Node,
    /// The machine's id, which distinguishes two machines that have chosen the same name.
    #[serde(default)]
    pub(super) machine: String,
    /// The number of running or queued attempts for each instance.
    #[serde(default)]
    pub(super) attempts: BTreeMap<String, u32>,
    /// The node's active requests by address, each with the time since it last made progress.
    #[serde(default)]
    pub(super) orders: BTreeMap<String, Duration>,
}

impl Announcement {
    pub(super) fn as_seen_by(&self, instance: Option<&str>) -> Node {
        let others = self.attempts.iter().filter(|(theirs, _)| Some(theirs.as_str()) != instance);
        let used_by_others = others.fold(0, |all: u32, (_, count)| all.saturating_add(*count));
        Node { lent_to_others: used_by_others, ..self.node.clone() }.printable()
    }
}

/// Identifies one request, and with it its answer, its cancellation and its objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) node: NodeName,
    /// The id of the supervisor's checkout and instance. A node keeps each instance's work apart.
    pub(super) instance: String,
    pub(super) id: String,
}

impl Address {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let [node, instance, id] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        let address = Self { node: node.parse().ok()?, instance: instance.into(), id: id.into() };
        (is_plain_name(instance) && is_plain_name(id)).then_some(address)
    }

    pub(super) fn object(&self, kind: &str) -> String {
        format!("{self}.{kind}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.node, self.instance, self.id)
    }
}

/// The suffix of the object that is attached to a request or its answer.
pub(super) const ATTACHMENT: &str = "parcel";

#[derive(Serialize, Deserialize)]
pub(super) struct NodeRequest {
    pub(super) conditions: ProjectSpec,
    pub(super) slot: SlotNumber,
    /// The commit at which the slot's repository shows the target branch.
    pub(super) base: Option<ObjectId>,
    pub(super) ask: NodeCommand,
}

/// The project's settings that a slot depends on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ProjectSpec {
    /// The session's id. It differs between sessions, so that a node opens its slots afresh.
    pub(super) session: String,
    pub(super) branch: String,
    /// The other branches that a check may compare with.
    pub(super) refs: Refs,
    pub(super) setup: Vec<String>,
    pub(super) check_timeout: Duration,
    pub(super) sandbox: SandboxSettings,
    /// A digest of the `copy` files, if they are sent.
    pub(super) copies: Option<String>,
}

/// What a request asks a node to do.
#[derive(Serialize, Deserialize)]
pub(super) enum NodeCommand {
    /// Asks how the agent returns its result. Answered with a [`crate::worker::ResultChannel`].
    Meet { agent: AgentSpec },
    /// Asks what the node still needs. Answered with [`Missing`].
    Hold { needs: Vec<RequiredCommit> },
    /// Imports the attached bundle. `notes` are files for the git directory. The answer is empty.
    TakeCommit { need: RequiredCommit, notes: BTreeMap<String, String> },
    /// Unpacks the attached archive of `copy` files. The answer is empty.
    TakeCopies,
    /// Runs an attempt. Answered with a [`WorkResponse`], and a bundle if there is work. With no
    /// brief, nothing new is started.
    Work { assignment: Box<Assignment>, agent: AgentSpec, brief: Option<Brief> },
    /// Prepares the slot at a commit. Answered with the output of the `setup` that failed, if one
    /// did.
    Prepare { commit: ObjectId },
    /// Like `Prepare`, for a second try of the checks.
    PrepareAgain { commit: ObjectId },
    /// Runs a check. `at` is the commit that the slot was prepared for. Answered with a
    /// [`dualloop_gates::check::CommandOutput`].
    Run { at: ObjectId, command: String },
    /// Snapshots the slot's files. Answered with the work and its bundle, if there is any.
    Snapshot { base: ObjectId },
    /// Takes steps in a clean checkout. Answered with a [`crate::checkout::CleanResult`].
    Check { steps: Vec<CleanStep> },
}

/// An agent's name, and its definition if that is a `command`. No other definition is sent.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AgentSpec {
    pub(super) name: String,
    pub(super) definition: Option<AgentDefinition>,
}

/// A commit that a node needs, from the project or from one of its submodules.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RequiredCommit {
    pub(super) submodule: Option<RepoPath>,
    pub(super) commit: ObjectId,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Missing {
    /// The index of the first missing commit, and the commits that the node holds in that
    /// repository.
    pub(super) commit: Option<(usize, Vec<String>)>,
    pub(super) copies: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WorkResponse {
    pub(super) returned: WorkerReturn,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer<T> {
    pub(super) outcome: Result<T, NodeFault>,
    pub(super) notices: Vec<String>,
}

/// A request's progress. Updates are not stored, and any may be missed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ProgressUpdate {
    pub(super) activity: Activity,
    /// Whether the attempt is waiting, because other attempts have all of the node's slots.
    #[serde(default)]
    pub(super) is_queued: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}
