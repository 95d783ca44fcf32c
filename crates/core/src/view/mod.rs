//! The read model of a run. As JSON it is what `status --json` prints, so fields only get added.

pub mod actions;
pub mod chart;
pub mod diff;
pub mod evidence;
pub(crate) mod execution;
pub mod heading;
pub mod history;
mod next;
pub mod notification;
pub mod review;
pub mod running;
pub mod schema;
pub mod spending;
pub mod stream;
pub mod summary;
pub mod verdict;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::next::{grant_command, next_steps};
use self::running::RunningCommand;
use self::spending::Spending;
use crate::action::ActionView;
use crate::base::agent::Usage;
use crate::base::check::{Build, CheckRecord, Verdict};
use crate::base::finding::{Gate, Severity};
use crate::base::id::{ObjectId, PacketId, RunId, SlotNumber};
use crate::base::money::{Priced, priced};
use crate::base::node::{Node, NodeName};
use crate::base::time_spent::TimeSpent;
use crate::learning::friction::Escalation;
use crate::plan::Allowance;
use crate::run::event::{Halt, Outcome};
use crate::run::state::{Obstacle, PacketProgress, Phase, State};
use crate::text::{code, list_some, one_line};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    /// The run's id, if there has been one.
    pub run: Option<RunId>,
    pub state: Option<RunState>,
    /// Why the run as a whole stopped or waits, where no packet's `reason` says it.
    pub reason: Option<String>,
    /// The run's own branch.
    pub branch: Option<String>,
    /// The branch that the run merges into.
    pub target: Option<String>,
    #[serde(flatten, serialize_with = "priced")]
    #[schemars(with = "Priced")]
    pub usage: Usage,
    /// The plan's packets, and those that the planner added. One that is rewritten under its id
    /// starts afresh: its counts, cost and findings leave out the earlier attempts. The run's cost
    /// includes them.
    pub packets: Vec<PacketView>,
    /// What each agent and model did, and for how much.
    pub models: Vec<Spending>,
    /// Where the time went, in the sessions that have ended.
    pub time: TimeSpent,
    /// The checks and `setup` commands that are running now.
    pub running: Vec<RunningCommand>,
    /// The machines that provide slots.
    pub nodes: Vec<Node>,
    /// Notices that are no packet's fault, such as a flaky check.
    pub notices: Vec<String>,
    /// The commands that would take the run further.
    pub next: Vec<NextStep>,
    /// What agents have requested in this checkout, in any run.
    pub actions: Vec<ActionView>,
    /// Friction that keeps coming back in this checkout, in any run.
    pub escalations: Vec<Escalation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// Its supervisor is at work.
    Running,
    /// No packet is left to do, and none failed.
    Done,
    /// A packet or an action failed, or the set-up or the machine did.
    Failed,
    /// Nothing failed, but a packet or the merge needs you.
    Waiting,
    /// It was ended early, by `stop`, a signal, a crash, or its budget or time limit.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PacketView {
    pub id: PacketId,
    /// The first line of its task.
    pub title: String,
    pub state: PacketState,
    /// The attempts that count. A question, an outage or an interruption adds only to `dispatches`.
    pub attempts: usize,
    /// All starts of a worker since it was last rewritten.
    pub dispatches: usize,
    /// Its commit, once it has landed.
    pub commit: Option<ObjectId>,
    /// Whether the run's target has that commit.
    pub merged: bool,
    /// Why it failed, was skipped or waits.
    pub reason: Option<String>,
    /// The files that its work changes beyond its own.
    pub took: Vec<String>,
    /// The address of its pull request.
    pub pull_request: Option<String>,
    /// The packets that the planner put in its place.
    pub replaced_by: Vec<PacketId>,
    /// The slot that it holds.
    pub slot: Option<SlotNumber>,
    /// Where its latest attempt ran, if not on the supervisor's machine.
    pub node: Option<NodeName>,
    /// Who made its latest attempt.
    pub agent: Option<String>,
    #[serde(flatten, serialize_with = "priced")]
    #[schemars(with = "Priced")]
    pub usage: Usage,
    /// What the gates found, in the attempts that `dispatches` counts.
    pub findings: Vec<FindingView>,
    /// Set if its work needs only an allowance, which `answer --grant` gives.
    pub offer: Option<OfferView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OfferView {
    /// The dispatch whose work would land.
    pub attempt: u32,
    pub allow: Vec<Allowance>,
    /// Its worker's account.
    pub summary: Option<String>,
    /// What needs the allowance, with the old and new lines.
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PacketState {
    /// It waits for its turn, or is with the planner or the council.
    Queued,
    /// A worker is on it.
    Implementing,
    /// The gates or a reviewer are judging it.
    PendingReview,
    /// It is in the merge queue, where its checks run in a clean checkout.
    Integrating,
    /// Only you can get it going.
    AwaitingInput,
    /// It has landed, or had nothing to land.
    Done,
    /// It was given up.
    Failed,
    /// It comes after one that will not land, or was replaced, dropped or taken out of the plan.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingView {
    /// The dispatch that it is about.
    pub attempt: u32,
    pub gate: Gate,
    pub severity: Severity,
    /// One sentence.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NextStep {
    /// A shell line.
    pub command: String,
    /// What it would do.
    pub purpose: String,
}

impl RunView {
    pub fn is_running(&self) -> bool {
        self.state == Some(RunState::Running)
    }

    /// Builds the view. `supervised` says whether a supervisor is alive, which the journal cannot
    /// show.
    pub fn new(state: &State, supervised: bool, now: Timestamp) -> Self {
        let run_state = match state.session.outcome {
            None if supervised => RunState::Running,
            None | Some(Outcome::Stopped | Outcome::Limited) => RunState::Stopped,
            Some(Outcome::Done) => RunState::Done,
            Some(Outcome::Failed | Outcome::NotSetUp) => RunState::Failed,
            Some(Outcome::Waiting) => RunState::Waiting,
        };
        let died = state.session.outcome.is_none() && !supervised;
        let reason = (state.session.halt.as_ref().map(|halt| halt_reason(state, halt)))
            .or_else(|| died.then(|| "Its supervisor is gone.".to_owned()))
            .or_else(|| state.is_discarded.then(|| "It was discarded.".to_owned()))
            .or_else(|| state.queue.refusal().cloned());
        let current = |progress: &&PacketProgress| {
            let holder = state.worklist.find(progress.packet.id.as_str());
            !progress.is_superseded()
                || holder.is_none_or(|holder| holder.number == progress.number)
        };
        let packets = state.worklist.planned().filter(current);
        Self {
            run: Some(state.run.clone()),
            state: Some(run_state),
            reason,
            branch: Some(state.branch.name.clone()),
            target: Some(state.target.to_string()),
            usage: state.usage,
            packets: packets.map(|progress| PacketView::new(state, progress, now)).collect(),
            time: state.time.clone(),
            running: Vec::new(),
            models: spending::by_model(state),
            nodes: if run_state == RunState::Running {
                state.session.nodes.clone()
            } else {
                Vec::new()
            },
            notices: state.notices.clone(),
            next: if run_state == RunState::Running { Vec::new() } else { next_steps(state) },
            actions: Vec::new(),
            escalations: Vec::new(),
        }
    }
}

/// What `build_result.json` holds.
#[derive(Debug, Serialize)]
pub struct BuildView<'a> {
    ok: bool,
    commit: &'a ObjectId,
    checks: Vec<CheckView<'a>>,
}

#[derive(Debug, Serialize)]
struct CheckView<'a> {
    command: &'a str,
    ok: bool,
    verdict: Verdict,
}

impl<'a> BuildView<'a> {
    pub fn new(build: &'a Build) -> Self {
        let checks = build.checks.iter().map(|CheckRecord { command, verdict }| CheckView {
            command,
            ok: verdict.passed(),
            verdict: *verdict,
        });
        Self { ok: build.has_no_failures(), commit: &build.commit, checks: checks.collect() }
    }
}

fn halt_reason(state: &State, halt: &Halt) -> String {
    match halt {
        Halt::Stop => "It was stopped.".into(),
        Halt::Budget => "Its budget is spent.".into(),
        Halt::MaxTime if state.rules.is_scheduled => "It reached its `limit`.".into(),
        Halt::MaxTime => "It reached its time limit, `max_time` or --max-time.".into(),
        Halt::SetUp(cause) | Halt::BrokenBase(cause) | Halt::Fault(cause) => cause.clone(),
    }
}

impl PacketView {
    pub fn new(state: &State, progress: &PacketProgress, now: Timestamp) -> Self {
        let parts =
            progress.replacements.iter().map(|&part| state.worklist[part].packet.id.clone());
        let replaced_by: Vec<_> = parts.collect();
        let (packet_state, reason) = match &progress.phase {
            _ if progress.dropped.is_some() => (PacketState::Skipped, progress.dropped.clone()),
            Phase::Landed { merged: false, .. }
                if state.pulls.merge_of(progress.number).is_some() =>
            {
                let reason = format!("Its pull request is merged. Pull {}.", state.target);
                (PacketState::Done, Some(reason))
            }
            Phase::Queued | Phase::Shelved => pending(state, progress, now),
            Phase::Working if progress.call().is_some_and(|call| call.review.is_some()) => {
                (PacketState::PendingReview, None)
            }
            Phase::Working => (PacketState::Implementing, None),
            Phase::Verifying | Phase::Returned => (PacketState::PendingReview, None),
            Phase::Integrating => (PacketState::Integrating, None),
            // A skill's question is answered by editing the skill, so there is no command to grant
            // what it needs.
            Phase::Waiting { question }
                if progress.needs.is_empty() || state.rules.follows_skill =>
            {
                (PacketState::AwaitingInput, Some(question.clone()))
            }
            Phase::Waiting { question } => {
                let asked = list_some(progress.needs.names().map(code), 50);
                let grant = grant_command(&progress.packet.id);
                (PacketState::AwaitingInput, Some(format!("{question} To grant {asked}: {grant}")))
            }
            Phase::Consulting { question } => {
                let asked = question.as_ref().map(|question| format!(" It asked: {question}"));
                let who =
                    progress.queries.first().map(|&query| state.worklist[query].packet.id.as_str());
                let reason = format!(
                    "It is with the {}.{}",
                    who.unwrap_or_default(),
                    asked.unwrap_or_default()
                );
                (PacketState::Queued, Some(reason))
            }
            Phase::Replaced => {
                let reason =
                    format!("The planner replaced it with {}.", list_some(&replaced_by, 20));
                (PacketState::Skipped, Some(reason))
            }
            Phase::Landed { .. } | Phase::Concluded => (PacketState::Done, None),
            Phase::Failed { reason } => (PacketState::Failed, Some(reason.clone())),
            Phase::Skipped { reason } => (PacketState::Skipped, Some(reason.clone())),
        };
        let findings = progress.attempts.iter().flat_map(|attempt| {
            attempt.findings.iter().map(|finding| FindingView {
                attempt: attempt.number,
                gate: finding.gate,
                severity: finding.severity,
                message: finding.message.clone(),
            })
        });
        let (commit, merged) = match &progress.phase {
            Phase::Landed { commit, merged } => (Some(commit.clone()), *merged),
            _ => (None, false),
        };
        Self {
            id: progress.packet.id.clone(),
            title: one_line(progress.packet.title(), 200),
            state: packet_state,
            attempts: progress.attempts.iter().filter(|attempt| attempt.counts()).count(),
            dispatches: progress.attempts.len(),
            commit,
            merged,
            reason,
            took: progress.taken().map(ToString::to_string).collect(),
            pull_request: state.pulls.of(progress.number).map(|pull| pull.url.clone()),
            replaced_by,
            slot: progress.slot.as_ref().map(|slot| slot.number),
            node: progress.call().and_then(|call| call.dispatch.node.clone()),
            agent: progress.latest().map(|attempt| attempt.dispatch.agent.to_string()),
            usage: progress.usage(),
            findings: findings.collect(),
            offer: progress.offer().filter(|_| !state.rules.follows_skill).map(|offer| OfferView {
                attempt: offer.attempt.number,
                summary: offer.attempt.summary().map(Into::into),
                details: offer.details(),
                allow: offer.allow,
            }),
        }
    }
}

/// Returns the state of a pending packet, and why it waits. It is `awaiting_input` if only the user
/// can unblock it.
fn pending(
    state: &State,
    progress: &PacketProgress,
    now: Timestamp,
) -> (PacketState, Option<String>) {
    let session = &state.session;
    if let Some(paths) = session.checkout.dirty.get(&progress.number) {
        let paths = list_some(paths, 5);
        let reason = format!("You have uncommitted changes to {paths}. Commit or stash them.");
        return (PacketState::AwaitingInput, Some(reason));
    }
    let ended_idle = session.outcome.is_some() && session.halt.is_none();
    let packet_state = if ended_idle { PacketState::AwaitingInput } else { PacketState::Queued };
    if let Some(PacketProgress { packet, .. }) = state.awaited_fixer(progress) {
        let reason = format!("It waits for `{}` to fix the project's checks.", packet.id);
        return (packet_state, Some(reason));
    }
    if let Some(Obstacle::Behind(other)) = state.worklist.obstacle(progress.number) {
        return (
            packet_state,
            Some(format!("It waits for `{}`.", state.worklist[other].packet.id)),
        );
    }
    match state.pause(progress, now) {
        Some(pause) if pause.until.is_some() => (PacketState::Queued, Some(pause.to_string())),
        Some(pause) => (PacketState::AwaitingInput, Some(pause.to_string())),
        None => (PacketState::Queued, session.halt.as_ref().map(|_| "The run ended first.".into())),
    }
}

impl std::fmt::Display for RunState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
        })
    }
}

impl std::fmt::Display for PacketState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Implementing => "implementing",
            Self::PendingReview => "pending_review",
            Self::Integrating => "integrating",
            Self::AwaitingInput => "awaiting_input",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}
