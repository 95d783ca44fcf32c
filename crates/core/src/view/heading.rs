//! How a run is named and judged, in a list and on its own page alike.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::execution::{Execution, ExecutionOutcome};
use super::summary::{headline, subject};
use super::{PacketState, RunState, RunView};
use crate::run::state::State;

/// The order in which a run's packets are counted.
const FURTHEST_FIRST: [PacketState; 8] = [
    PacketState::Done,
    PacketState::Integrating,
    PacketState::PendingReview,
    PacketState::Implementing,
    PacketState::AwaitingInput,
    PacketState::Failed,
    PacketState::Skipped,
    PacketState::Queued,
];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Heading {
    pub subject: String,
    pub standing: Option<Standing>,
    pub headline: String,
    /// How many packets are in each state. A skill's run has none to count.
    pub counts: Vec<(PacketState, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Standing {
    Run(RunState),
    /// A scheduled task's run, once its session has ended, is judged as its history does.
    Execution(ExecutionOutcome),
}

impl Heading {
    pub fn new(state: &State, view: &RunView, now: Timestamp) -> Self {
        let has_ended = state.session.outcome.is_some();
        let (standing, headline) = if state.rules.is_scheduled && has_ended {
            let Execution { outcome, summary, .. } = Execution::of(state, now);
            (Some(Standing::Execution(outcome)), summary)
        } else {
            (view.state.map(Standing::Run), headline(view))
        };
        let count = |wanted| view.packets.iter().filter(|packet| packet.state == wanted).count();
        let mut counts = FURTHEST_FIRST.map(|state| (state, count(state))).to_vec();
        counts.retain(|(_, packets)| *packets > 0 && !state.rules.follows_skill);
        Self { subject: subject(state), standing, headline, counts }
    }
}
