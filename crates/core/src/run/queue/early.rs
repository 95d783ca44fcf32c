//! Merges that do not wait for the run's end: those that the user asks for, and the batches of a
//! run that `add` feeds.

use jiff::{SignedDuration, Timestamp};

use super::waiting;
use crate::run::event::Contents;
use crate::run::state::{CandidateState, State};

/// How long landed work waits for more to join its batch, while the queue is busy.
const MAX_BATCH_AGE: SignedDuration = SignedDuration::from_secs(30);

/// What is to be merged before any more work is stacked.
pub(super) fn contents(state: &State, now: Timestamp) -> Option<Contents> {
    let branch = &state.branch;
    if !branch.has_work() || state.is_base_broken() || state.queue.refusal().is_some() {
        return None;
    }
    if let Some(packets) = state.pending_merge() {
        let part = state.with_foundations(packets);
        let is_whole = part.len() == branch.landed.len() || branch.edit.is_some();
        return Some(if is_whole { Contents::Branch } else { Contents::Part(part) });
    }
    let is_due = || {
        waiting(state).next().is_none()
            || matches!(state.queue.branch(), Some(CandidateState::Verified(_)))
            || now.duration_since(branch.waits_since) >= MAX_BATCH_AGE
    };
    (merges_in_batches(state) && is_due()).then_some(Contents::Branch)
}

pub(super) fn merges_in_batches(state: &State) -> bool {
    state.is_fed && state.session.policy.merge
}
