//! A run's pull requests, and what others have said about them.

use serde::{Deserialize, Serialize};

use crate::base::id::{ObjectId, PacketNumber};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub packets: Vec<PacketNumber>,
    /// The commit that the run pushed last.
    pub head: ObjectId,
    pub state: PullState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Closed,
    Merged {
        /// The merge commit, the squash, or the last of the rebased commits.
        commit: ObjectId,
        /// Where the remote's target branch was when the merge was seen.
        upstream: ObjectId,
    },
}

/// One packet's commit for a pull request of its own. Its tree has passed the checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullHead {
    pub packet: PacketNumber,
    pub commit: ObjectId,
    /// The packet on whose pull request it is stacked.
    pub on: Option<PacketNumber>,
}

/// A failed job or a comment, as a correction for one packet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub source: FeedbackSource,
    pub packet: PacketNumber,
    pub text: String,
}

/// What feedback is on GitHub, with its id there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackSource {
    Job(u64),
    Status(u64),
    Review(u64),
    /// A comment on a line. `thread` is the id of the first comment there.
    Comment {
        id: u64,
        thread: u64,
    },
}
