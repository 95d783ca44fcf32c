//! What `run --json` prints. Scripts rely on it, so types and fields only get added.
//!
//! It is kept apart from the journal's events, which are free to follow the supervisor's needs.

mod translator;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::translator::Translator;
use super::{FindingView, PacketState, RunView};
use crate::base::agent::{Role, Usage};
use crate::base::id::{ObjectId, PacketId, RunId, SlotNumber};
use crate::base::node::NodeName;
use crate::base::schema_types::Time;

#[derive(Debug, Serialize, JsonSchema)]
pub struct StreamLine {
    /// When it happened.
    #[schemars(with = "Time")]
    pub time: Timestamp,
    /// The run's id, from `run_started` on.
    pub run: Option<RunId>,
    #[serde(flatten)]
    pub item: StreamItem,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamItem {
    /// The run has begun, or is resumed.
    RunStarted {
        /// Whether it goes on from an earlier command.
        resumed: bool,
        /// The plan's file, if it has one.
        plan: Option<String>,
        /// The run's own branch.
        branch: String,
        /// The branch that it merges into.
        target: String,
        /// Each is `queued` until a line says otherwise.
        packets: Vec<PacketId>,
    },
    /// Packets have joined the run, from `add` or from its plan's file.
    PacketsAdded {
        /// Each is `queued` until a line says otherwise.
        packets: Vec<PacketId>,
    },
    /// An agent was started.
    AttemptStarted {
        #[serde(flatten)]
        call: CallView,
    },
    /// That agent has ended. The gates have yet to judge its work.
    AttemptEnded {
        #[serde(flatten)]
        call: CallView,
        /// `claimed` means that it claims to be done, which is not yet verified. `broke` is a
        /// crash, a timeout or a stall.
        ending: EndingView,
        /// What it says that it did.
        summary: Option<String>,
        #[serde(flatten)]
        usage: Usage,
    },
    /// A gate has found something. Any severity but `MINOR` sends the work back.
    Finding {
        packet: PacketId,
        #[serde(flatten)]
        finding: FindingView,
    },
    /// A packet has a new state or commit, or has been merged. Landed work is `done`.
    PacketChanged {
        packet: PacketId,
        state: PacketState,
        /// Why it failed, was skipped or waits.
        reason: Option<String>,
        /// Its commit, once it has landed.
        commit: Option<ObjectId>,
        /// Whether the run's target has that commit.
        merged: bool,
    },
    /// The planner has dealt with a packet that was stuck.
    Replanned {
        packet: PacketId,
        remedy: ReplanView,
        /// The packets that join in its place. Each is `queued` until a line says otherwise, and
        /// starts at attempt 1, even one that takes over its id.
        packets: Vec<PacketId>,
    },
    /// The run's target has moved to verified work, or to a commit that ticks a list or adds
    /// lessons.
    Merged {
        /// The branch that moved.
        target: String,
        /// Where it is now.
        commit: ObjectId,
    },
    /// A notice that is no packet's fault, such as a plan's warning, a flaky check or an agent's
    /// outage.
    Notice {
        /// For people to read.
        message: String,
    },
    /// The command cannot go on.
    Error {
        /// For people to read.
        message: String,
    },
    /// The last line, whatever the outcome.
    Ended {
        /// The exit status of the command.
        exit: u8,
        /// What `status --json` prints, if a run was started.
        status: Option<Box<RunView>>,
    },
}

/// One start of an agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CallView {
    /// The packet that it is about. The planner of a goal has none.
    packet: Option<PacketId>,
    /// The number of the dispatch, from 1. A review has the number of the work that it judges, and
    /// planners and the council count their own.
    attempt: u32,
    role: Role,
    /// `NAME` or `NAME:MODEL`.
    agent: String,
    slot: SlotNumber,
    /// The node that has the slot, if it is not on this machine.
    node: Option<NodeName>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndingView {
    Claimed,
    Broke,
    Blocked,
    Interrupted,
    Unavailable,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplanView {
    /// It goes on, with the planner's answer.
    Answered,
    /// It was rewritten or split.
    Replaced,
    /// It waits for you.
    Referred,
}
