//! What the user asks of a run.

use serde::{Deserialize, Serialize};

use crate::base::id::PacketNumber;
use crate::base::scope::Pattern;
use crate::plan::{Allowance, Packet};
use crate::result::Needs;

/// What the user asks for one packet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Answer {
        text: String,
        files: Vec<Pattern>,
        allow: Vec<Allowance>,
    },
    Retry,
    /// A retry, with more granted.
    RetryWith(Needs),
    /// The user agrees that nothing needs doing.
    Accept,
    /// The user allows what the work of this attempt needs, so that it lands as it is.
    Grant {
        attempt: u32,
    },
    /// Work that has passed goes back to its worker.
    Revise {
        text: String,
    },
    /// It leaves the run, with the packets that build on it.
    Drop,
    /// `undo` has reverted it.
    Undone,
}

/// A packet whose task the user has changed in the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskEdit {
    pub packet: PacketNumber,
    /// In a list, it may have another id, since that follows from the words.
    pub new: Packet,
}
