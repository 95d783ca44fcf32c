//! Chooses the waiting work that becomes the next candidate, and says how each is checked.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{QueueEntry, Step, Ticks, early, waiting};
use crate::base::id::ObjectId;
use crate::run::state::{CandidateId, State};

/// What becomes of a candidate whose checks fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckMode {
    /// It leaves the stack at once, since those behind it are waiting.
    FailFast,
    /// It has failed, and was set aside. It is tried again, and then blamed or cleared.
    Examine,
    /// It was cleared once. It is tried again where it is, and then blamed or landed.
    InPlace,
}

/// All that is needed in order to check a candidate.
#[derive(Clone, Debug)]
pub struct Batch {
    pub parent: ObjectId,
    /// Each packet with its commit.
    pub entries: Vec<(QueueEntry, ObjectId)>,
    pub mode: CheckMode,
    /// No packet is to land after it before the merge, so its tree is the one to be merged.
    pub is_last: bool,
    /// The tick that is to be merged with it.
    pub ticks: Option<Ticks>,
}

impl Batch {
    pub fn of(id: CandidateId, state: &State) -> Option<Self> {
        let (stack, candidate) = (&state.stack, state.stack.find(id)?);
        let mode = if stack.set_aside.iter().any(|it| it.id == id) {
            CheckMode::Examine
        } else if candidate.packets().any(|packet| stack.cleared.contains(&packet)) {
            CheckMode::InPlace
        } else {
            CheckMode::FailFast
        };
        let so_far = stack.candidates.iter().filter(|it| it.id <= id).flat_map(|it| it.packets());
        let so_far: BTreeSet<_> = so_far.collect();
        let due = match early::merges_in_batches(state) {
            true => waiting(state).count(),
            false => state.worklist.open(),
        };
        let is_last = mode != CheckMode::Examine && due == so_far.len();
        let entries = candidate.commits.iter();
        let entries =
            entries.map(|it| Some((QueueEntry::of(it.packet, state)?, it.commit.clone())));
        Some(Self {
            parent: candidate.parent.clone(),
            entries: entries.collect::<Option<_>>()?,
            mode,
            is_last,
            ticks: (is_last && state.session.policy.merge)
                .then(|| Ticks::with_merge(state, &so_far))
                .flatten(),
        })
    }

    pub fn top(&self) -> &ObjectId {
        self.entries.last().map_or(&self.parent, |(_, commit)| commit)
    }
}

/// The step that stacks the next candidate, if there is work for one and a checkout to run it.
pub(super) fn next(state: &State, now: Timestamp) -> Option<Step> {
    if early::contents(state, now).is_some() {
        return None;
    }
    let stack = &state.stack;
    let width = state.checkouts().min(stack.width.unwrap_or(usize::MAX));
    let room = width.checked_sub(stack.all().count()).filter(|room| *room > 0)?;
    if stack.is_closed() {
        return None;
    }
    let taken: BTreeSet<_> = stack.all().flat_map(|candidate| candidate.packets()).collect();
    let is_free = |packet: &_| !taken.contains(packet);
    let suspects: Vec<_> = stack.suspects.iter().copied().filter(is_free).collect();
    let (packets, share) = match suspects.len() {
        0 => {
            let free: Vec<_> = waiting(state).filter(is_free).collect();
            let is_cleared = |packet| stack.cleared.contains(packet);
            let until_cleared = free.iter().position(is_cleared).map_or(free.len(), |at| at.max(1));
            (free[..until_cleared].to_vec(), free.len().div_ceil(room))
        }
        // It is at fault only if those before it pass.
        1 if !stack.candidates.is_empty() => return None,
        count => {
            let share = (count / (room + 1)).max(1);
            (suspects[..share].to_vec(), share)
        }
    };
    let waiting = packets.into_iter().map(|packet| QueueEntry::of(packet, state));
    let waiting = waiting.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
    Some(Step::Stack { parent: state.stack_top().clone(), waiting, share })
}
