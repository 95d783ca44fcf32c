//! The merge queue: which candidate joins it, and which step it takes next.

mod batch;
mod early;
mod step;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use self::batch::{Batch, CheckMode};
pub use self::step::{BranchPosition, QueueEntry, Step, Ticks};
use super::dispatch::{self, Next};
use super::event::{Contents, Event};
use super::state::{Candidate, CandidateState, PacketProgress, Phase, State};
use crate::base::id::PacketNumber;

/// Returns the step that is due.
pub(crate) fn step(state: &State, now: Timestamp) -> Option<Step> {
    match due(state) {
        Some(Due::Baseline) => Some(Step::Baseline),
        // The candidates that are stacked on the branch land before it is made again.
        Some(Due::Candidate(_))
            if !state.stack.candidates.is_empty() && state.queue.merging().is_none() =>
        {
            None
        }
        Some(Due::Candidate(candidate)) => Step::of(candidate, state, now),
        None if !is_open(state) => None,
        None if has_work_to_land(state, now) => batch::next(state, now),
        None if state.session.checkout.fresh && may_merge(state, now) => {
            Step::of(state.queue.iter().find(|it| it.contents == Contents::Branch)?, state, now)
        }
        None if needs_split(state, now) => Step::split(state),
        None => None,
    }
}

enum Due<'a> {
    Baseline,
    Candidate(&'a Candidate),
}

/// Returns the most urgent step that has to be taken before anything else joins the queue.
fn due(state: &State) -> Option<Due<'_>> {
    let first = |is_due: &dyn Fn(&Candidate) -> bool| {
        state.queue.iter().find(|it| is_due(it)).map(Due::Candidate)
    };
    // A merge that has begun is finished even if the session is ending.
    if let Some((candidate, _)) = state.queue.merging() {
        return Some(Due::Candidate(candidate));
    }
    if !is_open(state) {
        return None;
    }
    first(&|it| matches!(it.state, CandidateState::Stale { .. }))
        .or_else(|| needs_baseline(state).then_some(Due::Baseline))
        .or_else(|| {
            first(&|it| matches!(it.state, CandidateState::Rebuilt) && !state.is_base_broken())
        })
        .or_else(|| first(&|it| matches!(it.state, CandidateState::Checking)))
        .or_else(|| {
            first(&|it| {
                matches!(it.state, CandidateState::Verified(_)) && it.contents != Contents::Branch
            })
        })
}

/// Whether the queue may take steps: the session has seen the user's checkout, and is not ending.
fn is_open(state: &State) -> bool {
    !state.session.is_cut_short() && state.session.checkout.at.is_some()
}

fn needs_baseline(state: &State) -> bool {
    // A run that needs no baseline up front, or has reached a limit, runs it only once there is
    // work to land.
    let expects_work = match state.rules.needs_baseline && state.session.halt.is_none() {
        true => state.worklist.has_open(),
        false => waiting(state).next().is_some(),
    };
    state.session.baseline.is_none() && (expects_work || state.branch.has_work())
}

fn waiting(state: &State) -> impl Iterator<Item = PacketNumber> {
    state.worklist.active().filter(|it| state.is_to_land(it)).map(|it| it.number)
}

/// Whether there is work that lands before the branch is next merged.
fn has_work_to_land(state: &State, now: Timestamp) -> bool {
    waiting(state).next().is_some() && early_merge(state, now).is_none()
}

/// What is to be merged now, though the run goes on. The candidates that are stacked land first.
fn early_merge(state: &State, now: Timestamp) -> Option<Contents> {
    early::contents(state, now).filter(|_| state.stack.candidates.is_empty())
}

pub(crate) fn is_about_to_merge_early(state: &State, now: Timestamp) -> bool {
    early_merge(state, now).is_some() && due(state).is_none()
}

/// Queues the next candidate, once the queue has nothing else to do.
pub(crate) fn enqueue(state: &State, now: Timestamp) -> Option<Event> {
    if !is_open(state) || due(state).is_some() || has_work_to_land(state, now) {
        return None;
    }
    let contents = if !state.branch.has_work() {
        state.next_bookkeeping().filter(|_| is_idle(state, now))?
    } else if !state.session.checkout.fresh {
        return None;
    } else if let Some(part @ Contents::Part(_)) = early_merge(state, now) {
        part
    } else if wants_recheck(state, now) {
        Contents::Branch
    } else {
        return None;
    };
    Some(Event::CandidateQueued { contents })
}

/// Whether no packet is under way or can start.
fn is_idle(state: &State, now: Timestamp) -> bool {
    matches!(dispatch::next(state, now), Next::Nothing)
}

/// The whole branch is checked before a sweep starts, before a merge, and when no more work can be
/// done.
fn wants_recheck(state: &State, now: Timestamp) -> bool {
    state.needs_recheck()
        && !state.is_base_broken()
        && (matches!(dispatch::next(state, now), Next::Checkpoint | Next::Nothing)
            || early_merge(state, now) == Some(Contents::Branch))
}

fn is_verified(state: &State) -> bool {
    matches!(state.queue.branch(), Some(CandidateState::Verified(_)))
        && state.branch.has_work()
        && !state.needs_recheck()
        && !state.is_base_broken()
}

fn may_merge(state: &State, now: Timestamp) -> bool {
    is_verified(state) && is_merge_due(state, now)
}

/// Whether the branch is merged as soon as it is verified.
fn is_merge_due(state: &State, now: Timestamp) -> bool {
    early_merge(state, now) == Some(Contents::Branch)
        || state.session.policy.merge && is_idle(state, now)
}

/// Whether each packet is to have a pull request, and the commits for those are yet to be made.
fn needs_split(state: &State, now: Timestamp) -> bool {
    let session = &state.session;
    session.flags.pr_each
        && session.split.as_ref().is_none_or(|(tip, _)| tip != state.branch.tip())
        && is_verified(state)
        && is_idle(state, now)
}

/// Whether the branch is about to be rechecked or merged. Both need a fresh inspection of the
/// user's checkout.
pub(crate) fn is_at_checkpoint(state: &State, now: Timestamp) -> bool {
    wants_recheck(state, now) || may_merge(state, now) || is_about_to_merge_early(state, now)
}

/// Rebases onto the user's new commits, but only when something depends on it, since each rebase
/// costs a run of every check.
pub(crate) fn follow(state: &State, now: Timestamp) -> Option<Event> {
    let checkout = &state.session.checkout;
    let head = checkout.head.as_ref().filter(|head| *head != state.next_base())?;
    let settled = checkout.fresh && !state.queue.is_merging_branch();
    (settled && (checkout.catch_up || is_at_checkpoint(state, now)))
        .then(|| Event::Following { onto: head.clone() })
}

/// Shelves the work that builds on a packet which has left the branch, and that which has claimed a
/// file from a packet that is under way.
pub(crate) fn shelve(state: &State) -> Option<Event> {
    let worklist = &state.worklist;
    if let Some(&CandidateState::Stale { gap: Some((position, culprit)), .. }) =
        state.queue.branch()
    {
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
        progress.phase == Phase::Integrating
            && worklist.after(progress.number).any(|other| !other.phase.is_landed())
    };
    let must_yield = |progress: &&PacketProgress| {
        progress.phase == Phase::Integrating
            && worklist.has_contested_claim(progress.number)
            && state.stack.all().flat_map(|it| it.packets()).all(|it| it != progress.number)
    };
    // A shelved packet holds no claim, so two that claim from each other cannot both wait.
    let early =
        worklist.active().find(too_early).or(worklist.active().filter(must_yield).last())?;
    Some(Event::Shelved { packets: vec![early.number] })
}
