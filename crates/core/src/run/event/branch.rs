//! What events say of commits: on the run's branch, and on their way to the user's.

use serde::{Deserialize, Serialize};

use crate::base::id::{ObjectId, PacketId, PacketNumber};
use crate::base::path::RepoPath;

/// A packet and its one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub packet: PacketNumber,
    pub commit: ObjectId,
}

/// Finished work that was committed on `parent`, and is to be checked there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stacked {
    pub parent: ObjectId,
    /// Empty if the first packet conflicts with `parent`.
    pub commits: Vec<Landing>,
    /// The work from which each commit was made.
    pub works: Vec<ObjectId>,
    /// Its checks take no time, so waiting for it is cheaper than using another checkout.
    pub is_quick: bool,
    /// How many candidates are worth checking at once, by how long checks have taken.
    pub width: usize,
}

/// Where the user has removed a packet's work from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    OutOfPlan,
    OffBranch,
    /// It was merged, and then reverted or reset away.
    OffTarget,
}

/// The run's branch as the user left it. Later work lands on top.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchEdit {
    pub tip: ObjectId,
    /// The packets in it, oldest first. Several may share a commit.
    pub packets: Vec<Landing>,
    /// Commits that the next rebuild leaves out, since the plan no longer has their packets.
    pub dropped: Vec<ObjectId>,
}

/// What a candidate in the merge queue holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    /// All that has landed on the run's branch.
    Branch,
    /// These packets of the run's branch, without the others.
    Part(Vec<PacketNumber>),
    /// The supervisor's commit that ticks merged tasks off in the plan's list.
    Tick,
    /// The supervisor's commit that updates the lessons in a skill or the guidance file.
    Lessons,
}

impl Contents {
    pub fn is_bookkeeping(&self) -> bool {
        matches!(self, Self::Tick | Self::Lessons)
    }
}

/// A change that the supervisor itself makes to one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bookkeeping {
    Tick(Tick),
    Lessons(LessonUpdate),
}

impl Bookkeeping {
    pub fn contents(&self) -> Contents {
        match self {
            Self::Tick(_) => Contents::Tick,
            Self::Lessons(_) => Contents::Lessons,
        }
    }

    pub fn file(&self) -> &str {
        match self {
            Self::Tick(tick) => &tick.list,
            Self::Lessons(update) => update.file.as_str(),
        }
    }
}

/// One update of the lessons in a skill or the guidance file. They are named by their ids.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LessonUpdate {
    pub file: RepoPath,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// `None` if the file was as it should be.
    pub commit: Option<ObjectId>,
}

/// One update of the plan's task list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub list: String,
    /// The merged packets that it covers, including those whose items it does not change.
    pub packets: Vec<PacketNumber>,
    pub items: Vec<PacketId>,
    /// The commit that holds the change. `None` for a list that git does not track, which is
    /// changed in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<ObjectId>,
}

/// A fast-forward of the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub from: ObjectId,
    pub to: ObjectId,
}
