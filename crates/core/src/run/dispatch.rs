//! Decides which packet starts next, and on which commit.

use jiff::Timestamp;

use super::budget;
use super::event::{Dispatch, Event, Halt};
use super::state::{CandidateState, PacketProgress, Phase, State};
use crate::base::agent::{AgentChoice, Role};
use crate::base::finding::Gate;
use crate::base::id::ObjectId;
use crate::base::node::SlotId;

/// What the scheduler can do next.
pub(crate) enum Next<'a> {
    Start(&'a PacketProgress),
    Unshelve(&'a PacketProgress),
    /// No machine can take a ready packet, and the user has not yet been told why.
    Unplaced(String),
    /// A sweep is next, once everything before it has been checked together.
    Checkpoint,
    /// Something may become ready when an active packet ends.
    Busy,
    /// A packet is ready, but waits for its agent's pause to end or for a node to join.
    Paused,
    /// All that is left has ended or needs the user.
    Nothing,
}

pub(crate) fn next(state: &State, now: Timestamp) -> Next<'_> {
    let halt = state.session.halt.as_ref();
    // Past the time limit, work that has not been verified is left for the next session.
    let is_deferred = |progress: &&PacketProgress| {
        halt == Some(&Halt::MaxTime) && progress.phase == Phase::Verifying
            || progress.phase == Phase::Integrating && !state.is_to_land(progress)
    };
    let mut busy = state.worklist.active().filter(|progress| !is_deferred(progress));
    let is_busy = busy.next().is_some();
    if (is_busy && state.is_full()) || state.session.is_cut_short() {
        return Next::Busy;
    }
    let mut paused = false;
    let is_broken = state.is_base_broken();
    let fixers = is_broken.then(|| state.ready_to_fix()).into_iter().flatten();
    for progress in fixers.chain(state.worklist.ready().take_while(|_| !is_broken)) {
        if progress.phase == Phase::Shelved || state.next_role(progress).is_none() {
            return Next::Unshelve(progress);
        }
        let session = &state.session;
        if !session.may_call_agents() || session.checkout.dirty.contains_key(&progress.number) {
            continue;
        }
        if let Some(reason) = state.unplaceable_reason(progress)
            && !state.session.unplaced.contains(&reason)
        {
            return Next::Unplaced(reason);
        }
        match state.pause(progress, now) {
            Some(pause) => paused |= pause.until.is_some(),
            None if !is_within_share(state, progress) || !state.has_room_for(progress, now) => {}
            None if budget::must_wait(state, progress) => {}
            None if progress.packet.sweep && !is_broken && before_sweeps(state) => {
                return Next::Checkpoint;
            }
            None => return Next::Start(progress),
        }
    }
    if paused {
        Next::Paused
    } else if is_busy {
        Next::Busy
    } else {
        Next::Nothing
    }
}

fn before_sweeps(state: &State) -> bool {
    let last = state.branch.landed.last().map(|landing| &state.worklist[landing.packet]);
    state.needs_recheck() && last.is_some_and(|progress| !progress.packet.sweep)
}

/// Whether the packet's next agent is below its limit of slots.
pub(crate) fn is_within_share(state: &State, progress: &PacketProgress) -> bool {
    let Some(agent) = state.next_agent(progress) else { return true };
    let Some(&share) = state.session.policy.shares.get(&agent.name) else { return true };
    let others = state.worklist.active().filter(|other| other.number != progress.number);
    let calls = others.filter(|other| other.slot.is_some()).filter_map(PacketProgress::call);
    calls.filter(|call| call.dispatch.agent.name == agent.name).count() < share as usize
}

/// Whether workers may start on the branch's tip: no rebuild, merge, catch-up or required baseline
/// is pending.
pub(crate) fn tip_is_ready(state: &State) -> bool {
    let session = &state.session;
    !matches!(
        state.queue.branch(),
        Some(CandidateState::Stale { .. } | CandidateState::Merging { .. })
    ) && !session.checkout.catch_up
        && (session.baseline.is_some() || !session.policy.baseline_first)
}

/// Gives a queued packet a slot.
pub(crate) fn first(
    state: &State,
    progress: &PacketProgress,
    agent: &AgentChoice,
    now: Timestamp,
) -> Option<Event> {
    if !state.session.checkout.fresh || !tip_is_ready(state) {
        return None;
    }
    let slot = state.free_slot(progress, now)?;
    start(state, progress, slot, agent, state.branch.tip())
}

/// Sends a packet back to the slot that it still holds.
pub(crate) fn correction(
    state: &State,
    progress: &PacketProgress,
    slot: SlotId,
    agent: &AgentChoice,
) -> Option<Event> {
    let latest = progress.latest()?;
    let conflicted = latest.findings.iter().any(|finding| finding.gate == Gate::Integration);
    // The worker's base changes only if its work conflicted with other work.
    let base = if conflicted { state.branch.tip() } else { &latest.dispatch.base };
    start(state, progress, slot, agent, base).filter(|_| tip_is_ready(state))
}

fn start(
    state: &State,
    progress: &PacketProgress,
    slot: SlotId,
    agent: &AgentChoice,
    base: &ObjectId,
) -> Option<Event> {
    let role = state.next_role(progress)?;
    let base = match role {
        Role::Implementer | Role::Task | Role::Planner | Role::Council => base,
        Role::Reviewer => &progress.work()?.base,
    };
    let slot_is_suspect = state.previous_packets.get(&slot).is_none_or(|&previous| {
        previous != progress.number && !state.worklist[previous].phase.is_landed()
    });
    let dispatch = Dispatch {
        role,
        slot: slot.number,
        node: slot.node,
        agent: state.session.policy.resolve_alias(agent).clone(),
        base: base.clone(),
        slot_is_suspect,
        budget_usd: budget::next_cap(state),
    };
    Some(Event::AttemptStarted { packet: progress.number, dispatch })
}
