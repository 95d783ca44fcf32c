//! Whether the run's budget lets another call start, and what that call may spend.
//!
//! A running call holds back its cap, or else the cost of the dearest call so far. Reviews and
//! errands are calls like any other.

use std::collections::BTreeSet;

use super::event::{Dispatch, Ending, WorkerResult};
use super::state::{PacketProgress, Phase, State};
use crate::base::agent::{AgentChoice, Usage};

/// Sums of cents are a hair off in binary.
const ROUNDING_USD: f64 = 1e-6;

/// What the run's calls have shown about the cost of the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Costs {
    dearest_usd: f64,
    /// The agents of which a call has ended.
    tried: BTreeSet<AgentChoice>,
}

impl Costs {
    pub(crate) fn note(&mut self, usage: &Usage) {
        self.dearest_usd = self.dearest_usd.max(usage.cost_usd.unwrap_or(0.0));
    }

    /// A call that was cut short, or crashed before it gave a cost, says nothing about a whole one.
    pub(crate) fn note_call(&mut self, agent: &AgentChoice, worker_result: &WorkerResult) {
        self.note(&worker_result.usage);
        let is_telling = match worker_result.ending {
            Ending::Claimed | Ending::ClaimedOnFullDisk | Ending::Blocked { .. } => true,
            Ending::Broke => worker_result.usage.cost_usd.is_some(),
            Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => false,
        };
        self.tried.extend(is_telling.then(|| agent.clone()));
    }
}

fn left(state: &State) -> Option<f64> {
    Some(state.session.policy.budget_usd? - state.usage.cost_usd.unwrap_or(0.0))
}

pub(crate) fn is_spent(state: &State) -> bool {
    left(state).is_some_and(|left| left <= ROUNDING_USD)
}

fn running(state: &State) -> impl Iterator<Item = &Dispatch> {
    let working = state.worklist.active().filter(|progress| progress.phase == Phase::Working);
    working.filter_map(PacketProgress::call).map(|call| &call.dispatch)
}

/// What is left once the running calls are covered.
fn free(state: &State) -> Option<f64> {
    let held_back = |call: &Dispatch| {
        let smallest = state.session.policy.smallest_caps.get(&call.agent.name);
        let cap = call.budget_usd.zip(smallest).map(|(cap, &smallest)| cap.max(smallest));
        cap.unwrap_or(state.costs.dearest_usd)
    };
    Some(left(state)? - running(state).map(held_back).sum::<f64>())
}

/// Whether the packet's next call has to wait for a running one to end.
pub(crate) fn must_wait(state: &State, progress: &PacketProgress) -> bool {
    let policy = &state.session.policy;
    let Some(free) = free(state).filter(|_| !is_spent(state)) else { return false };
    let Some(agent) = state.next_agent(progress) else { return false };
    let agent = policy.meaning_of(agent);
    let is_unknown =
        !policy.smallest_caps.contains_key(&agent.name) && !state.costs.tried.contains(agent);
    free <= ROUNDING_USD || (is_unknown && running(state).any(|call| call.agent == *agent))
}

/// What is free, shared among the calls that can still start. One that reaches its cap goes on
/// with a new one, so a small cap costs only a restart.
pub(crate) fn next_cap(state: &State) -> Option<f64> {
    let free = free(state)?;
    let spenders = state.worklist.open().min(state.capacity());
    let share = free / spenders.saturating_sub(running(state).count()).max(1) as f64;
    // A short decimal comes back from the journal as it went in.
    Some((share * 1e6).round().max(1.0) / 1e6)
}
