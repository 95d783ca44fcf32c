//! What is known about a run: the fold of its events.

mod additions;
mod apply;
mod attempt;
mod bookkeeping;
mod branch;
mod candidates;
mod dependents;
mod phase;
mod progress;
mod pulls;
mod recovery;
mod removal;
mod stack;
mod withdrawal;
mod worklist;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use self::attempt::Attempt;
pub use self::bookkeeping::BookkeepingLog;
pub use self::branch::Branch;
pub use self::candidates::{Candidate, CandidateState, MergeRequest, Queue};
pub use self::dependents::Foundations;
pub use self::phase::Phase;
pub use self::progress::{Answer, PacketProgress};
pub use self::pulls::Pulls;
pub use self::stack::{CandidateId, Stack, StackedCandidate};
pub use self::worklist::{Obstacle, Owners, Worklist};
use super::budget::Costs;
use super::event::{Event, Flags, Halt, Origin, Outcome, Pause, Policy, PullHead, Request, Target};
use super::kind::Rules;
use crate::base::agent::{AgentChoice, Role, Usage};
use crate::base::check::{BrokenCheck, Build, Verified};
use crate::base::id::{ObjectId, PacketNumber, RunId};
use crate::base::node::{Node, SlotId};
use crate::base::path::RepoPath;
use crate::base::scope::Protected;
use crate::base::time_spent::TimeSpent;
use crate::plan::Plan;

#[derive(Clone, Debug)]
pub struct State {
    pub run: RunId,
    /// The rules for its kind of run.
    pub rules: Rules,
    pub target: Target,
    /// The plan's file, unless the packet came from `delegate`.
    pub source: Option<String>,
    pub plan: Plan,
    pub worklist: Worklist,
    pub branch: Branch,
    pub stack: Stack,
    pub queue: Queue,
    pub bookkeeping: BookkeepingLog,
    pub pulls: Pulls,
    /// Whether `add` has fed it. It then merges in batches.
    pub is_fed: bool,
    pub is_discarded: bool,
    pub session: Session,
    pub usage: Usage,
    pub time: TimeSpent,
    /// The calls that made the plan. They are part of `usage`.
    pub(crate) planning: Vec<(AgentChoice, Usage)>,
    pub(crate) costs: Costs,
    pub notices: Vec<String>,
    /// The latest integration.
    pub build: Option<Build>,
    /// The packet whose files each slot had last.
    pub(crate) previous_packets: BTreeMap<SlotId, PacketNumber>,
    requests: BTreeSet<String>,
}

/// The state of one `run` or `resume`. It is reset when the next begins.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// Its number within the run, from 1.
    pub number: u32,
    pub opened: Timestamp,
    /// What the run had used when the session opened.
    pub usage_before: Usage,
    pub policy: Policy,
    pub flags: Flags,
    pub halt: Option<Halt>,
    /// Set once the supervisor has shut down cleanly.
    pub outcome: Option<Outcome>,
    pub baseline: Option<Build>,
    /// The latest build that ran the checks of every landed packet.
    pub recheck: Option<Verified>,
    /// The user's latest request for a merge.
    pub merge_request: Option<MergeRequest>,
    /// The commits for one pull request each, and the tip of the branch that they were made from.
    pub split: Option<(ObjectId, Vec<PullHead>)>,
    /// The project checks that are broken on the branch's base.
    pub(crate) broken: Vec<BrokenCheck>,
    pub checkout: CheckoutStatus,
    pub nodes: Vec<Node>,
    /// When a node last came, went or changed, or else when the session opened.
    pub(crate) nodes_changed: Timestamp,
    /// The reasons for which packets have found no machine.
    pub(crate) unplaced: BTreeSet<String>,
    pub pauses: BTreeMap<String, Pause>,
    /// How often in a row each agent was found unavailable.
    pub(crate) outages: BTreeMap<String, u32>,
}

impl Session {
    pub fn may_call_agents(&self) -> bool {
        self.halt.is_none() && !self.policy.without_agents
    }

    /// Whether the session is ending at once, without finishing the work under way.
    pub fn is_cut_short(&self) -> bool {
        self.halt.as_ref().is_some_and(Halt::is_abrupt)
    }
}

/// The result of the latest inspection of the user's checkout.
#[derive(Clone, Debug, Default)]
pub struct CheckoutStatus {
    pub at: Option<Timestamp>,
    pub head: Option<ObjectId>,
    /// The user's uncommitted files, by the packet that owns them.
    pub dirty: BTreeMap<PacketNumber, Vec<RepoPath>>,
    /// Whether no effect has ended since the inspection, so that decisions can rely on it.
    pub(crate) fresh: bool,
    /// The next packet needs the user's latest commit, so the branch follows before it starts.
    pub(crate) catch_up: bool,
    /// Whether the next inspection may have begun before the run's own merge. Following its `head`
    /// would undo that merge.
    may_predate_merge: bool,
}

impl State {
    pub fn new(origin: Origin) -> Self {
        Self {
            run: origin.run,
            rules: origin.kind.rules(),
            target: origin.target,
            source: None,
            plan: Plan::default(),
            worklist: Worklist::default(),
            branch: Branch::new(origin.branch, origin.base),
            stack: Stack::default(),
            queue: Queue::default(),
            bookkeeping: BookkeepingLog::default(),
            pulls: Pulls::default(),
            is_fed: false,
            is_discarded: false,
            session: Session::default(),
            usage: Usage::default(),
            time: TimeSpent::default(),
            planning: Vec::new(),
            costs: Costs::default(),
            notices: Vec::new(),
            build: None,
            previous_packets: BTreeMap::new(),
            requests: BTreeSet::new(),
        }
    }

    /// Whether its branch holds work that is merged only when the user says so.
    pub fn awaits_review(&self) -> bool {
        let goes_by_itself =
            self.session.policy.merge || self.session.flags.pr || self.rules.is_scheduled;
        self.branch.has_work() && !goes_by_itself && !self.is_discarded
    }

    /// Whether a `resume` could still do anything for it.
    pub fn is_unfinished(&self) -> bool {
        let undone = |progress: &PacketProgress| {
            progress.phase.is_open() || (progress.phase.is_given_up() && progress.is_wanted())
        };
        !self.is_discarded
            && (self.branch.has_work()
                || self.worklist.planned().any(undone)
                || self.owes_bookkeeping())
    }

    /// Whether that plan is this run's own, perhaps edited.
    pub fn continues(&self, source: Option<&str>, plan: &Plan) -> bool {
        let same_file = source.is_some() && source == self.source.as_deref();
        let mut packets = plan.packets.iter();
        if plan.packets.is_empty() {
            // A list that is all ticked by now may have left work to merge.
            same_file && self.is_unfinished()
        } else if same_file {
            packets.any(|packet| self.worklist.find(packet.id.as_str()).is_some())
                || !self.edits_in(plan, &[], false).is_empty()
        } else {
            // Another file takes a run over only if it leaves none of its packets out.
            let shared = packets.filter_map(|packet| self.worklist.find_same_task(packet)).count();
            shared > 0 && shared == self.plan.packets.len()
        }
    }

    /// Whether a worker has been started in this session.
    pub fn has_started_worker(&self) -> bool {
        let mut latest = self.worklist.all().iter().filter_map(PacketProgress::latest);
        latest.any(|attempt| attempt.session == self.session.number)
    }

    /// Whether a supervisor died and left a worker or a merge behind.
    pub fn has_work_in_flight(&self) -> bool {
        self.queue.merging().is_some()
            || self.worklist.active().any(|progress| progress.phase == Phase::Working)
    }

    /// The agent for the packet's next attempt or review, if it has one left.
    pub fn next_agent<'a>(&'a self, progress: &'a PacketProgress) -> Option<&'a AgentChoice> {
        if self.next_role(progress) == Some(Role::Reviewer) {
            return self.reviewer(progress.latest()?);
        }
        progress.next_on_ladder(&self.session.policy)
    }

    /// Whether the packet is in a state to take this request.
    pub fn accepts(&self, packet: PacketNumber, request: &Request) -> bool {
        // The number may come from a file in the inbox.
        let Some(progress) = self.worklist.all().get(packet.index()) else { return false };
        !(progress.retired || self.is_discarded)
            && match request {
                Request::Answer { .. } => progress.phase.question().is_some(),
                Request::Accept => progress.awaits_acceptance(),
                Request::Grant { attempt } => {
                    progress.offer().is_some_and(|offer| offer.attempt.number == *attempt)
                }
                Request::Retry | Request::RetryWith(_) => match progress.phase {
                    Phase::Skipped { .. } => progress.dropped.is_some(),
                    ref phase => matches!(phase, Phase::Failed { .. }),
                },
                Request::Revise { .. } => self.has_passed(progress) && self.is_removable(packet),
                Request::Drop => progress.dropped.is_none() && self.is_removable(packet),
                Request::Undone => progress.is_merged() || progress.phase.is_given_up(),
            }
    }

    /// Whether the request with this id has been taken.
    pub fn has_taken(&self, request: &str) -> bool {
        self.requests.contains(request)
    }

    pub(crate) fn protected(&self) -> Protected<'_> {
        Protected(&self.session.policy.core)
    }

    /// Whether the event must be journalled. One that only repeats what the state holds is left
    /// out.
    pub fn should_journal(&self, event: &Event) -> bool {
        let checkout = &self.session.checkout;
        if let Event::CheckoutInspected { head, dirty, .. } = event {
            checkout.at.is_none() || checkout.head != *head || checkout.dirty != *dirty
        } else if let Event::NodesSeen { nodes } = event {
            let known = &self.session.nodes;
            known.len() != nodes.len()
                || !known.iter().zip(nodes).all(|(a, b)| a.eq_ignoring_load(b))
        } else if let Event::Noticed { notice } = event {
            !self.notices.contains(notice)
        } else if let Event::PullSeen(pull) = event {
            self.pulls.all().all(|known| known != pull)
        } else if let Event::LessonsDue = event {
            !self.bookkeeping.lessons_are_due
        } else {
            !matches!(
                event,
                Event::CandidateStacked(_) | Event::Cleared { .. } | Event::Split { .. }
            )
        }
    }

    fn owes_a_merge(&self) -> bool {
        self.session.policy.merge && self.branch.has_work()
    }

    /// Returns how the session ends, once no effect is wanted any more.
    pub fn outcome(&self) -> Outcome {
        let failed = |progress: &PacketProgress| {
            progress.phase.is_given_up() && progress.is_wanted() && progress.case().is_none()
        };
        match &self.session.halt {
            Some(Halt::Stop) => Outcome::Stopped,
            Some(Halt::BrokenBase(_)) if self.has_started_worker() => Outcome::Waiting,
            Some(Halt::SetUp(_) | Halt::BrokenBase(_)) => Outcome::NotSetUp,
            Some(Halt::Fault(_)) => Outcome::Failed,
            Some(Halt::Budget | Halt::MaxTime) if self.worklist.has_open() => Outcome::Limited,
            Some(Halt::Budget | Halt::MaxTime) | None => {
                if self.worklist.all().iter().any(failed) {
                    Outcome::Failed
                } else if self.worklist.has_open() || self.owes_a_merge() {
                    Outcome::Waiting
                } else {
                    Outcome::Done
                }
            }
        }
    }
}
