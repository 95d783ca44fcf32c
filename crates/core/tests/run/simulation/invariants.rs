//! The invariants of every dispatch, every turn and every session's end.

use std::collections::BTreeMap;

use dualloop_core::base::agent::{AgentChoice, Role};
use dualloop_core::base::id::{PacketId, PacketNumber};
use dualloop_core::base::node::SlotId;
use dualloop_core::plan::Packet;
use dualloop_core::run::effect::Effect;
use dualloop_core::run::event::{Dispatch, Ending, Event};
use dualloop_core::run::state::{CandidateState, PacketProgress, Phase, State};
use dualloop_core::view::{PacketState, RunView};
use jiff::Timestamp;

use super::rng::owned;
use super::world::World;

fn conflict(a: &Packet, b: &Packet) -> bool {
    let is_query = |packet: &Packet| packet.files.patterns().is_empty();
    (a.sweep || b.sweep) && !is_query(a) && !is_query(b)
        || owned(a).any(|ours| owned(b).any(|theirs| ours == theirs))
}

/// Returns the packet with this id, or its final replacement.
pub fn final_replacement<'a>(state: &'a State, id: &PacketId) -> &'a PacketProgress {
    state.worklist.final_replacement(state.worklist.find(id.as_str()).unwrap().number)
}

/// Returns the packet's `after`, and that of any packet that it replaces, without those that the
/// plan has dropped.
pub fn needs<'a>(state: &'a State, progress: &'a PacketProgress) -> Vec<&'a PacketProgress> {
    let parent = state.worklist.all().iter().find(|p| p.replacements.contains(&progress.number));
    let own = progress
        .packet
        .after
        .iter()
        .map(|id| final_replacement(state, id))
        .filter(|other| !other.retired);
    own.chain(parent.into_iter().flat_map(|parent| needs(state, parent))).collect()
}

fn after_has_landed(state: &State, progress: &PacketProgress) -> bool {
    needs(state, progress).iter().all(|other| other.phase.is_landed())
}

/// Whether the budget lets that agent start a call now.
fn is_covered(state: &State, agent: &AgentChoice) -> bool {
    let policy = &state.session.policy;
    let Some(budget) = policy.budget_usd else { return true };
    let calls = state.worklist.all().iter().flat_map(PacketProgress::calls);
    let (ended, running): (Vec<_>, Vec<_>) = calls.partition(|call| call.worker_result.is_some());
    let costs = || ended.iter().filter_map(|call| call.worker_result.as_ref()?.usage.cost_usd);
    let cap =
        |call: &Dispatch| Some(call.budget_usd?.max(*policy.smallest_caps.get(&call.agent.name)?));
    let max_cost = costs().fold(0.0, f64::max);
    let held: f64 = running.iter().map(|call| cap(&call.dispatch).unwrap_or(max_cost)).sum();
    let is_known = policy.smallest_caps.contains_key(&agent.name)
        || ended.iter().filter(|call| call.dispatch.agent == *agent).any(|call| {
            matches!(call.ending(), Some(Ending::Claimed | Ending::Broke | Ending::Blocked { .. }))
        });
    budget - costs().sum::<f64>() - held > 1e-6
        && (is_known || running.iter().all(|call| call.dispatch.agent != *agent))
}

/// The running workers, tracked from the events alone.
#[derive(Default)]
pub struct Workers(BTreeMap<PacketNumber, SlotId>);

impl Workers {
    /// Checks and records an event. Call it before the event is applied.
    pub fn watch(&mut self, event: &Event, state: &State, world: &World) {
        match event {
            Event::AttemptStarted { packet, dispatch } => {
                self.may_start(&state.worklist[*packet], dispatch, state, world);
                self.0.insert(*packet, dispatch.slot_id());
            }
            Event::WorkerEnded { packet, .. } => assert!(self.0.remove(packet).is_some()),
            _ => {}
        }
    }

    fn may_start(
        &self,
        progress: &PacketProgress,
        dispatch: &Dispatch,
        state: &State,
        world: &World,
    ) {
        let (packet, all) = (&progress.packet, state.worklist.all());
        assert!(state.session.halt.is_none(), "a worker starts after a halt");
        let slots = dispatch.node.as_ref().map_or(state.session.policy.slots, |name| {
            let mut nodes = state.session.nodes.iter();
            nodes.find(|node| node.name == *name && !node.draining).map_or(0, |node| node.slots)
        });
        let there = self.0.values().filter(|slot| slot.node == dispatch.node).count();
        assert!(there < slots as usize, "more workers than slots");
        for (&other, slot) in &self.0 {
            assert_ne!(*slot, dispatch.slot_id(), "two workers share a slot");
            let other = &state.worklist[other];
            assert!(other.retired || !conflict(packet, &other.packet), "running scopes overlap");
        }
        let mut others = all.iter().filter(|other| other.number != progress.number);
        assert!(others.all(|other| other.slot != Some(dispatch.slot_id())), "a held slot is taken");
        assert!(is_covered(state, &dispatch.agent), "a call starts that the budget does not cover");
        assert!(after_has_landed(state, progress), "a packet starts before its `after`");
        if progress.phase == Phase::Queued && dispatch.role == Role::Implementer {
            let has =
                |other: &PacketProgress| world.find(&other.packet.id, &dispatch.base).is_some();
            assert!(
                needs(state, progress).into_iter().all(has),
                "a base lacks the packet's `after`"
            );
            let is_last =
                state.worklist.planned().all(|other| other.packet.sweep || !other.phase.is_open());
            assert!(!packet.sweep || is_last, "a sweep starts early");
        }
    }
}

/// Asserts that no packet could start in a free slot, unless an inspection or a queue step is
/// pending.
pub fn no_slot_idles(state: &State, wanted: &[Effect], now: Timestamp) {
    let (all, session) = (state.worklist.all(), &state.session);
    let held = all.iter().filter_map(|progress| progress.slot.as_ref());
    let in_use = held.filter(|slot| slot.node.is_none()).count();
    let preparing = wanted.iter().any(|e| matches!(e, Effect::InspectCheckout | Effect::Queue(..)));
    // The candidates on a branch that is to be made again land first.
    let is_draining = matches!(
        state.queue.branch(),
        Some(CandidateState::Stale { .. } | CandidateState::Rebuilt)
    ) && !state.stack.candidates.is_empty();
    if preparing || is_draining || session.halt.is_some() || in_use >= session.policy.slots as usize
    {
        return;
    }
    let place = |id: &_| state.plan.packets.iter().position(|packet| packet.id == *id);
    let order = |packet: &Packet| (packet.sweep, place(&packet.id));
    let is_reordered =
        state.plan.packets.iter().any(|p| p.after.iter().any(|a| place(a) > place(&p.id)))
            || all.iter().any(|p| p.phase == Phase::Replaced);
    let is_paused_here = |progress: &PacketProgress| {
        let pause = state.next_agent(progress).and_then(|agent| session.pauses.get(&agent.name));
        pause.is_some_and(|pause| pause.holds_at(now))
    };
    for queued in all.iter().filter(|progress| progress.phase == Phase::Queued) {
        let goes_first = |other: &PacketProgress| {
            let is_earlier = is_reordered || order(&other.packet) < order(&queued.packet);
            other.number != queued.number
                && other.phase.is_open()
                && (is_earlier || !other.phase.is_pending())
                && conflict(&queued.packet, &other.packet)
        };
        let is_held = !after_has_landed(state, queued)
            || session.checkout.dirty.contains_key(&queued.number)
            || state.pause(queued, now).is_some()
            || is_paused_here(queued)
            || state.next_agent(queued).is_some_and(|agent| !is_covered(state, agent))
            || all.iter().any(goes_first);
        assert!(is_held, "a slot idles while a packet is ready");
    }
}

pub fn no_packet_vanishes(state: &State, world: &World, now: Timestamp) {
    let view = RunView::new(state, false, now);
    for packet in &state.plan.packets {
        let packet = &final_replacement(state, &packet.id).packet;
        let shown = view.packets.iter().find(|shown| shown.id == packet.id).unwrap();
        match shown.state {
            PacketState::Done if shown.merged => {
                assert!(world.find(&packet.id, &world.head).is_some(), "merged work is missing");
            }
            PacketState::Done => {
                let commit = shown.commit.as_ref().unwrap();
                assert_eq!(world.find(&packet.id, commit), Some(commit));
            }
            PacketState::Failed | PacketState::Skipped | PacketState::AwaitingInput => {
                assert!(shown.reason.is_some(), "a packet has no reason");
            }
            _ => assert!(state.session.halt.is_some(), "a packet is left {}", shown.state),
        }
    }
}
