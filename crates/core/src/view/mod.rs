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
mod packet;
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

use self::next::next_steps;
pub use self::packet::{FindingView, OfferView, PacketState, PacketView};
use self::running::RunningCommand;
use self::spending::Spending;
use crate::action::ActionView;
use crate::base::agent::Usage;
use crate::base::check::{Build, CheckRecord, Verdict};
use crate::base::id::{ObjectId, RunId};
use crate::base::money::{Priced, priced};
use crate::base::node::Node;
use crate::base::time_spent::TimeSpent;
use crate::learning::friction::Escalation;
use crate::run::event::{Halt, Outcome};
use crate::run::state::{PacketProgress, State};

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
