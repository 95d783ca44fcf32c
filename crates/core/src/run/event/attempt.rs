//! What events say of an agent's call: how it began, what it left, and how it ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::agent::{AgentChoice, Conversation, Outage, Role, Usage};
use crate::base::finding::Finding;
use crate::base::id::{ObjectId, SlotNumber};
use crate::base::node::{NodeName, SlotId};
use crate::base::scope::Pattern;
use crate::plan::Packet;
use crate::result::{Needs, WorkerReport};

/// Who makes an attempt or a review, where, and on which commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    /// The agent's role. A reviewer judges the work of the packet's latest attempt, and adds no
    /// attempt of its own.
    #[serde(default)]
    pub role: Role,
    pub slot: SlotNumber,
    /// The node that has the slot. `None` for the supervisor's own machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeName>,
    pub agent: AgentChoice,
    /// The commit to work on. Kept work on another base is moved onto it.
    pub base: ObjectId,
    /// Whether the slot may still hold another packet's work that never landed.
    #[serde(default)]
    pub slot_is_suspect: bool,
    /// This call's share of the run's remaining budget, in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_usd: Option<f64>,
}

impl Dispatch {
    pub fn slot_id(&self) -> SlotId {
        SlotId { node: self.node.clone(), number: self.slot }
    }
}

/// A slot's files, as a commit whose only parent is `base`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub base: ObjectId,
    pub commit: ObjectId,
}

/// Everything that was collected from a worker when it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerResult {
    pub ending: Ending,
    /// The slot's files. `None` if the worker never reached its slot.
    pub work: Option<Work>,
    #[serde(default)]
    pub report: WorkerReport,
    #[serde(default)]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Conversation>,
    /// Findings made while the slot's files were collected, before the gates run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// How a worker ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It claims to be done. The gates have yet to verify that.
    Claimed,
    /// It claims to be done, but the disk was full, so some of its writes may have failed. If the
    /// gates reject the work, this counts as `Interrupted`.
    ClaimedOnFullDisk,
    /// It crashed, timed out or stalled.
    Broke,
    Blocked {
        question: String,
    },
    /// The supervisor ended it, or it reached its share of the budget.
    Interrupted,
    /// Its process vanished, as in a power cut.
    Lost,
    /// Its node died, stopped responding or left. Any later result from there is ignored.
    NodeLost {
        cause: String,
    },
    /// The agent could not continue its conversation.
    Forgot,
    Unavailable(Outage),
}

/// A period in which an agent is not started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// When the pause ends. If `None`, only the user can end it.
    pub until: Option<Timestamp>,
    pub reason: String,
}

impl Pause {
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(until) = self.until {
            write!(f, "Paused until {}: ", until.strftime("%Y-%m-%d %H:%M:%S UTC"))?;
        }
        f.write_str(&self.reason)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub agent: AgentChoice,
    pub text: String,
}

/// What becomes of a packet that went to the planner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplanOutcome {
    /// The packet goes on with this answer, and with these further files.
    Answer { text: String, files: Vec<Pattern> },
    /// These packets replace it. The last waits for the others, and inherits all its requirements.
    Replace { packets: Vec<Packet> },
    /// Only the user can help.
    Refer { question: String, needs: Needs },
}
