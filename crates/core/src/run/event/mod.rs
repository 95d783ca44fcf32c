//! The facts that a run's journal holds.
//!
//! Decisions are events too, so loading a journal never asks for one again. These types are a
//! stored format: a field may be added with a default, and any other change needs a migration.

mod policy;
mod pull;
mod request;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::policy::{Flags, Policy, Replay};
pub use self::pull::{Feedback, FeedbackSource, Pull, PullHead, PullState};
pub use self::request::{Request, TaskEdit};
use super::kind::RunKind;
use super::query::Query;
use crate::base::agent::{AgentChoice, Conversation, Outage, Role, Usage};
use crate::base::check::{BrokenCheck, Build, CheckRecord, GateNote, Verified};
use crate::base::finding::Finding;
use crate::base::id::{ObjectId, PacketId, PacketNumber, RunId, SlotNumber};
use crate::base::node::{Node, NodeName, SlotId};
use crate::base::path::RepoPath;
use crate::base::scope::Pattern;
use crate::base::time_spent::TimeSpent;
use crate::plan::{Packet, Plan};
use crate::result::{Needs, WorkerReport};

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
