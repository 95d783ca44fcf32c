//! The facts that a run's journal holds.
//!
//! Decisions are events too, so loading a journal never asks for one again. These types are a
//! stored format: a field may be added with a default, and any other change needs a migration.

mod attempt;
mod branch;
mod policy;
mod pull;
mod request;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::attempt::{Advice, Dispatch, Ending, Pause, ReplanOutcome, Work, WorkerResult};
pub use self::branch::{
    Bookkeeping, BranchEdit, Contents, Landing, LessonUpdate, Merge, Stacked, Tick, Withdrawal,
};
pub use self::policy::{Flags, Policy, Replay};
pub use self::pull::{Feedback, FeedbackSource, Pull, PullHead, PullState};
pub use self::request::{Request, TaskEdit};
use super::kind::RunKind;
use super::query::Query;
use crate::base::agent::{AgentChoice, Usage};
use crate::base::check::{BrokenCheck, Build, CheckRecord, GateNote, Verified};
use crate::base::finding::Finding;
use crate::base::id::{ObjectId, PacketNumber, RunId};
use crate::base::node::Node;
use crate::base::path::RepoPath;
use crate::base::time_spent::TimeSpent;
use crate::plan::{Packet, Plan};

/// The first fact of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub run: RunId,
    pub kind: RunKind,
    pub target: Target,
    pub base: ObjectId,
    /// The run's own branch, without `refs/heads/`.
    pub branch: String,
}

/// The user's branch, on which the run began and into which it is merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Branch(String),
    DetachedHead,
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Branch(name) => name,
            Self::DetachedHead => "the detached HEAD",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The worklist was set, or replaced by an edited plan. `source` is the plan's file.
    PlanFrozen {
        source: Option<String>,
        plan: Plan,
    },
    /// These packets were added to the plan's file while the run went on.
    PlanExtended {
        packets: Vec<Packet>,
    },
    /// The user has reworded these packets. Any work that they have is revised.
    TasksEdited {
        edits: Vec<TaskEdit>,
    },
    /// `add` has fed the run with these packets, which are in no plan.
    Added {
        id: String,
        packets: Vec<Packet>,
    },
    /// New packets need agents that the session's policy does not cover yet.
    AgentsFound {
        aliases: Vec<(AgentChoice, AgentChoice)>,
        smallest_caps: BTreeMap<String, f64>,
    },
    /// A planner made the plan before the run began, at this cost.
    Planned {
        calls: Vec<(AgentChoice, Usage)>,
    },
    /// The target's history already holds these packets.
    FoundMerged {
        commits: Vec<Landing>,
    },
    /// The user has removed these packets' landed work.
    Withdrawn {
        packets: Vec<PacketNumber>,
        cause: Withdrawal,
    },
    /// The user has moved the run's branch to `seen`, or deleted it. With no `edit`, it holds
    /// nothing but the run's own commits.
    BranchEdited {
        seen: Option<ObjectId>,
        edit: Option<BranchEdit>,
    },
    /// The packet starts from the files of an earlier run.
    Inherited {
        packet: PacketNumber,
        work: Work,
    },
    /// A supervisor started or resumed the run.
    SessionOpened {
        policy: Box<Policy>,
        flags: Flags,
    },
    Halted {
        cause: Halt,
    },
    SessionClosed {
        outcome: Outcome,
    },
    Timed {
        session: TimeSpent,
    },
    /// A notice for the user that is no packet's fault.
    Noticed {
        notice: String,
    },

    /// The user's checkout was inspected. `head` is the target's commit, if it still exists.
    #[serde(rename = "surveyed")]
    CheckoutInspected {
        head: Option<ObjectId>,
        dirty: BTreeMap<PacketNumber, Vec<RepoPath>>,
        /// The packets whose files differ between the run's base and `head`.
        #[serde(default)]
        touched: BTreeSet<PacketNumber>,
    },
    /// These nodes are now available.
    NodesSeen {
        nodes: Vec<Node>,
    },
    /// A packet is ready, and no machine can take it.
    Unplaced {
        reason: String,
    },
    /// The project's checks have run without the run's work.
    Baselined {
        build: Build,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        broken: Vec<BrokenCheck>,
    },
    /// `--fix-base` lists these project checks in the packet.
    Assigned {
        packet: PacketNumber,
        checks: Vec<String>,
    },

    AttemptStarted {
        packet: PacketNumber,
        dispatch: Dispatch,
    },
    WorkerEnded {
        packet: PacketNumber,
        #[serde(rename = "harvest")]
        worker_result: Box<WorkerResult>,
    },
    /// The gates ran in the slot. `work` is the worker's files after the supervisor's own fixes.
    #[serde(rename = "audited")]
    GatesRan {
        packet: PacketNumber,
        work: Work,
        /// The files that `work` changes. An open packet claims those that are not its own.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changed: Vec<RepoPath>,
        findings: Vec<Finding>,
        /// The findings that need an allowance which the worker has asked for.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        declared: Vec<Finding>,
        checks: Vec<CheckRecord>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[serde(rename = "assurances")]
        notes: Vec<GateNote>,
        /// An earlier attempt was rejected with the very same files.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        repeats: bool,
        /// The checks have not run, and are left to the merge queue.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_unchecked: bool,
    },
    /// The merge queue ran the checks that the gates in the slot had left to it.
    Checked {
        packet: PacketNumber,
        checks: Vec<CheckRecord>,
        notes: Vec<GateNote>,
    },
    /// The work has passed, provided that the user allows what its worker declared.
    Asked {
        packet: PacketNumber,
        question: String,
    },
    /// The supervisor queried these agents. A packet that the queries are about waits for them.
    Consulted {
        #[serde(rename = "errands")]
        queries: Vec<Query>,
    },
    /// The council has answered, or failed to. The packet goes on.
    Advised {
        packet: PacketNumber,
        advice: Vec<Advice>,
    },
    Replanned {
        packet: PacketNumber,
        remedy: ReplanOutcome,
    },
    /// The packet succeeded with nothing to land.
    Concluded {
        packet: PacketNumber,
    },
    /// The packet gave up its slot, and will go on from its kept work.
    Requeued {
        packet: PacketNumber,
    },
    /// The packet was requeued, since its agent is unavailable until the pause ends or the next
    /// session begins.
    Paused {
        packet: PacketNumber,
        agent: String,
        pause: Pause,
    },
    Failed {
        packet: PacketNumber,
        reason: String,
    },
    Skipped {
        packet: PacketNumber,
        reason: String,
    },
    /// The user's request was received. `id` keeps a request from counting twice.
    Requested {
        id: String,
        packet: PacketNumber,
        request: Request,
    },
    /// The user wants these packets merged now, with those that they build on.
    MergeRequested {
        id: String,
        packets: Vec<PacketNumber>,
    },
    /// The user has closed the run for good.
    Discarded,
    /// The plan was run again, which gives its failed packets new attempts.
    Retried {
        packets: Vec<PacketNumber>,
    },

    CandidateStacked(Stacked),
    /// The packet failed as a candidate, but passed when that was examined.
    Cleared {
        packet: PacketNumber,
    },
    /// These contents join the merge queue, to be checked.
    CandidateQueued {
        contents: Contents,
    },
    Landed {
        commits: Vec<Landing>,
        verified: Verified,
    },
    /// The first candidate has failed. Its packets are bisected, and the one at fault is examined.
    BatchFailed {
        packets: Vec<PacketNumber>,
        build: Build,
    },
    /// The packet fails in combination with other work. If it had landed, it leaves the branch.
    Rejected {
        packet: PacketNumber,
        findings: Vec<Finding>,
        build: Option<Build>,
    },
    /// These packets have passed the gates, but are set aside until a packet that they build on has
    /// landed again.
    Shelved {
        packets: Vec<PacketNumber>,
    },
    /// The packet's work needs no further agent, and joins the merge queue.
    Unshelved {
        packet: PacketNumber,
    },
    /// The target has moved, and the run's work is to be rebased onto it.
    Following {
        onto: ObjectId,
    },
    Rebuilt {
        base: ObjectId,
        commits: Vec<Landing>,
    },
    /// The user had taken over the run's branch, so the run goes on under another name.
    BranchRenamed {
        branch: String,
    },

    /// The candidate's commit has passed every check that a merge requires.
    CandidateVerified {
        contents: Contents,
        verified: Verified,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        update: Option<Bookkeeping>,
    },
    /// Nothing of the user's is in the way, and the target is about to move.
    MergeBegan {
        contents: Contents,
        merge: Merge,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        update: Option<Bookkeeping>,
    },
    Merged {
        contents: Contents,
        commit: ObjectId,
    },
    /// Some of the branch's packets were merged, as these commits.
    PartMerged {
        commits: Vec<Landing>,
    },
    /// The packets that the user wants merged do not pass without the others.
    PartFailed {
        reason: String,
    },
    /// The target moved at the last moment.
    MergeOvertaken {
        contents: Contents,
    },
    /// The candidate cannot be merged until the user has done something.
    MergeRefused {
        contents: Contents,
        reason: String,
    },

    /// The branch, with this tip, was split into a commit for each packet's pull request.
    Split {
        tip: ObjectId,
        heads: Vec<PullHead>,
    },
    /// A pull request was opened or pushed to, or has ended.
    PullSeen(Pull),
    /// One round of corrections for a pull request.
    FeedbackReceived {
        pull: u64,
        feedback: Vec<Feedback>,
    },

    /// The skill or the guidance file lacks an established lesson, or has a dropped one.
    LessonsDue,
    /// The task list or the lessons are up to date, whether or not that took a commit.
    BookkeepingDone {
        update: Bookkeeping,
    },
}

impl Event {
    /// Whether it rests on which packets the branch held when its step began. It is void if the
    /// user has taken one off since.
    pub fn rests_on_branch(&self) -> bool {
        matches!(
            self,
            Self::Rebuilt { .. }
                | Self::BranchEdited { .. }
                | Self::Rejected { .. }
                | Self::CandidateVerified { .. }
                | Self::MergeBegan { .. }
                | Self::PartFailed { .. }
                | Self::Split { .. }
        )
    }
}

/// Why a session ends before its work does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    /// `stop` or a signal.
    Stop,
    Budget,
    MaxTime,
    /// The project's own set-up or checks cannot run.
    SetUp(String),
    /// A project check is broken without the run's work, and no packet is to fix it.
    BrokenBase(String),
    /// The machine or git failed.
    Fault(String),
}

impl Halt {
    /// Whether the session ends at once. After a budget or time limit, verified work still lands.
    pub fn is_abrupt(&self) -> bool {
        match self {
            Self::Budget | Self::MaxTime => false,
            Self::Stop | Self::SetUp(_) | Self::BrokenBase(_) | Self::Fault(_) => true,
        }
    }
}

/// How a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Failed,
    /// A budget or time limit left work undone.
    Limited,
    NotSetUp,
    Waiting,
    Stopped,
}
