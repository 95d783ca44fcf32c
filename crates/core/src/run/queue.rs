//! The merge queue: what happens next on the run's branch. One step runs at a time.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::dispatch::{self, Next};
use super::event::{BookkeepingKind, Event};
use super::state::{PacketProgress, Phase, State};
use crate::base::id::PacketNumber;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Set up the clean checkout, and run the project's checks without the run's work.
    Baseline,
    /// Make the landed commits again, on a new base or without a packet that has left.
    Rebuild,
    /// Put these on the tip, and land them if the checks pass there.
    Integrate(Vec<PacketNumber>),
    /// Run every landed packet's checks at the tip.
    Recheck,
    /// See whether the merge would touch anything of the user's.
    ClearMerge,
    Merge,
    /// Tick off what is merged, or update the lessons, as a rule in a commit that is then checked.
    Amend(BookkeepingKind),
    /// Fast-forward to that commit.
    MergeAmendment,
}

pub(crate) fn step(state: &State, now: Timestamp) -> Option<Step> {
    let (branch, session) = (&state.branch, &state.session);
    if branch.merging.is_some() {
        return Some(Step::Merge);
    }
    if state.amendments.merging.is_some() {
        return Some(Step::MergeAmendment);
    }
    if session.is_cut_short() || session.checkout.at.is_none() {
        return None;
    }
    if branch.rebuild_onto.is_some() {
        return Some(Step::Rebuild);
    }
    // An errand lands nothing, and neither need a skill or a run that has reached a limit.
    let has_work = match state.follows_a_skill() {
        false if session.halt.is_none() => state.worklist.has_open() && !state.is_query(),
        _ => batch(state).is_some(),
    };
    if session.baseline.is_none() && (has_work || branch.has_work()) {
        return Some(Step::Baseline);
    }
    if branch.unproven && !state.is_base_broken() {
        return Some(Step::Recheck);
    }
    if let Some(batch) = batch(state) {
        return Some(Step::Integrate(batch));
    }
    let is_dry = || matches!(dispatch::next(state, now), Next::Nothing);
    if !branch.has_work()
        && is_dry()
        && let Some(kind) = state.next_chore()
    {
        return Some(Step::Amend(kind));
    }
    checkpoint(state, now).filter(|_| session.checkout.fresh)
}

/// The step that is due when the pool has run dry. It needs a fresh look at the user's branch.
pub(crate) fn checkpoint(state: &State, now: Timestamp) -> Option<Step> {
    let branch = &state.branch;
    match dispatch::next(state, now) {
        _ if state.is_base_broken() => None,
        Next::Checkpoint => Some(Step::Recheck),
        Next::Nothing if branch.needs_recheck() => Some(Step::Recheck),
        Next::Nothing => {
            let wanted = state.session.policy.merge && branch.has_work();
            (wanted && branch.refusal.is_none()).then_some(Step::ClearMerge)
        }
        Next::Start(_) | Next::Unshelve(_) | Next::Unplaced(_) | Next::Busy | Next::Paused => None,
    }
}

/// Everything that waits, unless a failed batch is being taken apart.
fn batch(state: &State) -> Option<Vec<PacketNumber>> {
    let waiting = |alone| {
        let active = state.worklist.active();
        active.filter(move |p| p.phase == Phase::Integrating { alone }).map(|p| p.number)
    };
    let batch: Vec<_> = match waiting(true).next() {
        Some(suspect) => vec![suspect],
        None => waiting(false).collect(),
    };
    (!batch.is_empty()).then_some(batch)
}

/// Moves onto the user's new commits, but only when something depends on it: each move costs a
/// run of every check.
pub(crate) fn follow(state: &State, now: Timestamp) -> Option<Event> {
    let (branch, checkout) = (&state.branch, &state.session.checkout);
    let head = checkout.head.as_ref().filter(|head| *head != branch.next_base())?;
    let settled = checkout.fresh && branch.merging.is_none();
    (settled && (checkout.catch_up || checkpoint(state, now).is_some()))
        .then(|| Event::Following { onto: head.clone() })
}

/// Holds back the work that builds on a packet which has left the branch.
pub(crate) fn shelve(state: &State) -> Option<Event> {
    let worklist = &state.worklist;
    if let Some((position, culprit)) = state.branch.gap {
        let mut gone = BTreeSet::from([culprit]);
        for landing in state.branch.landed.iter().skip(position) {
            let packet = landing.packet;
            if worklist.after(packet).any(|other| gone.contains(&other.number))
                || gone.iter().any(|&other| worklist.conflict(packet, other))
            {
                gone.insert(packet);
            }
        }
        gone.remove(&culprit);
        return Some(Event::Shelved { packets: gone.into_iter().collect() });
    }
    let too_early = |progress: &&PacketProgress| {
        matches!(progress.phase, Phase::Integrating { .. })
            && worklist.after(progress.number).any(|other| !other.phase.is_landed())
    };
    let early = worklist.active().find(too_early)?;
    Some(Event::Shelved { packets: vec![early.number] })
}
