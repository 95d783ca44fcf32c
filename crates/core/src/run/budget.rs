//! Whether the run's budget lets another call start, and what that call may spend.
//!
//! A running call reserves its cap or, if it has none, the cost of the most expensive call so far.
//! Reviews and queries are calls like any other.

use std::collections::BTreeSet;

use super::event::{Dispatch, Ending, WorkerResult};
use super::state::{PacketProgress, Phase, State};
use crate::base::agent::{AgentChoice, Usage};

/// The tolerance for floating-point error in sums of cents.
const ROUNDING_USD: f64 = 1e-6;

/// The costs seen so far in the run, from which the next call's cost is estimated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Costs {
    max_usd: f64,
    /// The agents that have completed a call.
    tried: BTreeSet<AgentChoice>,
}

impl Costs {
    pub(crate) fn record(&mut self, usage: &Usage) {
        self.max_usd = self.max_usd.max(usage.cost_usd.unwrap_or(0.0));
    }

    /// Records a call's cost. The agent does not count as tried if the call was cut short, or
    /// crashed before it reported a cost, since that says nothing about the cost of a full call.
    pub(crate) fn record_call(&mut self, agent: &AgentChoice, worker_result: &WorkerResult) {
        self.record(&worker_result.usage);
        let is_representative = match worker_result.ending {
            Ending::Claimed | Ending::ClaimedOnFullDisk | Ending::Blocked { .. } => true,
            Ending::Broke => worker_result.usage.cost_usd.is_some(),
            Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => false,
        };
        self.tried.extend(is_representative.then(|| agent.clone()));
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

/// Returns the budget that is left after the running calls' reservations.
fn free(state: &State) -> Option<f64> {
    let reserved = |call: &Dispatch| {
        let smallest = state.session.policy.smallest_caps.get(&call.agent.name);
        let cap = call.budget_usd.zip(smallest).map(|(cap, &smallest)| cap.max(smallest));
        cap.unwrap_or(state.costs.max_usd)
    };
    Some(left(state)? - running(state).map(reserved).sum::<f64>())
}

/// Whether the packet's next call has to wait for a running one to end.
pub(crate) fn must_wait(state: &State, progress: &PacketProgress) -> bool {
    let policy = &state.session.policy;
    let Some(free) = free(state).filter(|_| !is_spent(state)) else { return false };
    let Some(agent) = state.next_agent(progress) else { return false };
    let agent = policy.resolve_alias(agent);
    let is_unknown =
        !policy.smallest_caps.contains_key(&agent.name) && !state.costs.tried.contains(agent);
    free <= ROUNDING_USD || (is_unknown && running(state).any(|call| call.agent == *agent))
}

/// Returns the next call's cap: an equal share of the free budget among the calls that can still
/// start. A call that reaches its cap continues with a new one, so a small cap costs only a
/// restart.
pub(crate) fn next_cap(state: &State) -> Option<f64> {
    let free = free(state)?;
    let parallel_calls = state.worklist.open().min(state.capacity());
    let share = free / parallel_calls.saturating_sub(running(state).count()).max(1) as f64;
    // Rounded, so that the value is the same after a round trip through the journal.
    Some((share * 1e6).round().max(1.0) / 1e6)
}
