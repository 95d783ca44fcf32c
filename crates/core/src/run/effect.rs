//! The work that the state calls for.
//!
//! Effects are derived from the state on every turn, and each is safe to repeat. So after a crash,
//! a new supervisor derives the same effects and resumes them.

use jiff::{SignedDuration, Timestamp};

use super::consult;
use super::dispatch::{self, Next};
use super::event::Halt;
use super::queue::{self, BranchPosition, Step};
use super::state::{CandidateId, Phase, State};
use crate::base::id::PacketNumber;

/// How often the checkout is inspected while the user's uncommitted files block a packet.
const INSPECTION_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Inspect the user's checkout.
    InspectCheckout,
    /// Start or adopt the packet's latest attempt, wait for it to end, and save its files.
    Work { packet: PacketNumber, cancel: bool },
    /// Run the gates on the worker's result.
    Verify(PacketNumber),
    /// Check a candidate. It may land once it has its `turn`, and is cancelled when it is no longer
    /// wanted.
    Check { candidate: CandidateId, turn: Option<BranchPosition> },
    /// Take a step of the merge queue.
    Queue(Box<Step>, BranchPosition),
}

/// The resource that an effect occupies. A lane runs one effect at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    InspectCheckout,
    Packet(PacketNumber),
    Candidate(CandidateId),
    Queue,
}

impl Effect {
    pub fn lane(&self) -> Lane {
        match self {
            Self::InspectCheckout => Lane::InspectCheckout,
            Self::Work { packet, .. } | Self::Verify(packet) => Lane::Packet(*packet),
            Self::Check { candidate, .. } => Lane::Candidate(*candidate),
            Self::Queue(..) => Lane::Queue,
        }
    }
}

/// Returns every effect that should be running now. Call it once [`crate::run::decide::decide`]
/// returns `None`.
///
/// The queue's step is left out while `queue_is_busy`, since gathering its data takes time.
pub fn wanted(state: &State, now: Timestamp, queue_is_busy: bool) -> Vec<Effect> {
    let session = &state.session;
    let ends_workers = session.is_cut_short() || session.halt == Some(Halt::MaxTime);
    // The gates need to know which checks are broken.
    let awaits_baseline =
        state.rules.needs_baseline && session.baseline.is_none() && session.halt.is_none();
    let mut effects = Vec::new();
    for progress in state.worklist.active() {
        let packet = progress.number;
        if progress.phase == Phase::Working {
            let is_moot = !progress.is_wanted() || progress.granted.is_some();
            let cancel = ends_workers || is_moot || consult::is_obsolete(state, progress);
            effects.push(Effect::Work { packet, cancel });
        } else if progress.phase == Phase::Verifying && !ends_workers && !awaits_baseline {
            effects.push(Effect::Verify(packet));
        }
    }
    let stack = &state.stack;
    for candidate in stack.all().filter(|_| !session.is_cut_short()) {
        let is_behind = stack.candidates.iter().skip(1).any(|other| other.id == candidate.id);
        let turn = (!is_behind).then(|| BranchPosition::of(state));
        effects.push(Effect::Check { candidate: candidate.id, turn });
    }
    if !queue_is_busy && let Some(step) = queue::step(state, now) {
        effects.push(Effect::Queue(Box::new(step), BranchPosition::of(state)));
    }
    if !session.is_cut_short() && needs_inspection(state, now) {
        effects.push(Effect::InspectCheckout);
    }
    effects
}

fn needs_inspection(state: &State, now: Timestamp) -> bool {
    let checkout = &state.session.checkout;
    let about_to_act = || match dispatch::next(state, now) {
        _ if queue::is_about_to_merge_early(state, now) => true,
        Next::Start(_) => dispatch::tip_is_ready(state),
        // Before giving up, check whether the user has committed the files that block a packet.
        Next::Nothing => held_by_user(state) || queue::is_at_checkpoint(state, now),
        Next::Checkpoint => true,
        Next::Unshelve(_) | Next::Unplaced(_) | Next::Busy | Next::Paused => false,
    };
    checkout.at.is_none()
        || (!checkout.fresh && (checkout.catch_up || about_to_act()))
        || next_inspection(state).is_some_and(|due| now >= due)
}

fn held_by_user(state: &State) -> bool {
    let mut dirty = state.session.checkout.dirty.keys();
    state.session.halt.is_none() && dirty.any(|&packet| state.worklist[packet].phase.is_pending())
}

fn next_inspection(state: &State) -> Option<Timestamp> {
    let watching = state.worklist.active().next().is_some() && held_by_user(state);
    state.session.checkout.at.filter(|_| watching)?.checked_add(INSPECTION_INTERVAL).ok()
}

/// Whether no work is ready for the merge queue.
pub fn has_nothing_to_land(state: &State) -> bool {
    !state.branch.has_work()
        && !state.owes_bookkeeping()
        && !state.worklist.active().any(|progress| state.is_to_land(progress))
}

/// Whether the run goes on although no effect is wanted: it is waiting out an agent's pause.
pub fn is_paused(state: &State, now: Timestamp) -> bool {
    matches!(dispatch::next(state, now), Next::Paused)
}
