//! Replays the sample pair by pair, for as long as the budget lasts.

use dualloop_core::base::agent::Usage;
use dualloop_core::base::money::dollars;
use dualloop_core::improve::{Pair, PastPacket, ReplayResult};
use dualloop_core::run::event::{Event, Flags, Halt};
use dualloop_core::run::state::State;
use dualloop_host::services::improve::{Proposal, Replays};
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::Observer;
use dualloop_host::{Activities, Error, Result};

use crate::commands::session::SIGNALLED;
use crate::term;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrialEnd {
    Complete,
    OutOfBudget,
    Stopped,
}

pub struct Trial<'a> {
    pub replays: &'a mut Replays,
    pub layout: &'a Layout,
    /// The guidance without the change, and with it.
    pub guidance: [&'a str; 2],
    pub flags: Flags,
    pub budget: f64,
}

impl Trial<'_> {
    pub fn run(mut self, sample: &[&PastPacket], proposal: &mut Proposal) -> Result<TrialEnd> {
        let spent = |proposal: &Proposal| proposal.spent.cost_usd.unwrap_or(0.0);
        let on_planning = spent(proposal);
        for (begun, past) in sample.iter().enumerate() {
            let left = self.budget - spent(proposal);
            let average_cost = (spent(proposal) - on_planning) / begun.max(1) as f64;
            // The tolerance covers floating-point error in sums of cents.
            if left <= 1e-9 || left + 1e-9 < average_cost {
                term::info(&format!(
                    "The budget of {} allows no more replays.",
                    dollars(self.budget)
                ));
                return Ok(TrialEnd::OutOfBudget);
            }
            self.flags.budget_usd = Some(left / 2.0);
            // Vary which side goes first, since that side gets a cold slot and a cold prompt cache.
            let with_first = begun % 4 >= 2;
            let place = format!("[{}/{}] {}", begun + 1, sample.len(), past.packet.id);
            let pair = self.pair(past, with_first, &mut proposal.spent);
            let is_stopped = matches!(pair, Err(Error::Cancelled));
            match pair {
                Ok(pair) => {
                    let [without, with] = [pair.without, pair.with]
                        .map(|t| if t.passed { "passed" } else { "failed" });
                    term::info(&format!("{place}: {without} without the change, {with} with it"));
                    proposal.pairs.push(pair);
                }
                Err(Error::Cancelled) => {}
                Err(error) => {
                    term::warning(&format!("{place} is left out: {error}"));
                    proposal.skipped.not_judged += 1;
                }
            }
            proposal.save(self.layout)?;
            if is_stopped {
                return Ok(TrialEnd::Stopped);
            }
        }
        Ok(TrialEnd::Complete)
    }

    fn pair(&mut self, past: &PastPacket, with_first: bool, spent: &mut Usage) -> Result<Pair> {
        let first = self.replay(past, with_first, spent)?;
        let second = self.replay(past, !with_first, spent)?;
        let (without, with) = if with_first { (second, first) } else { (first, second) };
        Ok(Pair {
            packet: past.packet.id.clone(),
            met_friction: past.met_friction(),
            without,
            with,
        })
    }

    fn replay(
        &mut self,
        past: &PastPacket,
        with_change: bool,
        spent: &mut Usage,
    ) -> Result<ReplayResult> {
        let (guidance, flags) = (self.guidance[usize::from(with_change)], self.flags.clone());
        let board = &mut BoardOnly(term::Monitor::new());
        let state = self.replays.run(past, guidance, flags, &SIGNALLED, board)?;
        *spent = *spent + state.usage;
        if state.session.halt == Some(Halt::Stop) {
            return Err(Error::Cancelled);
        }
        ReplayResult::of(&state).map_err(Error::Usage)
    }
}

/// Shows only the board and pauses. The full log mentions landing and retrying, which do not apply
/// to a replay.
struct BoardOnly(term::Monitor);

impl Observer for BoardOnly {
    fn event(&mut self, state: &State, event: &Event) {
        if matches!(event, Event::Paused { .. }) {
            self.0.event(state, event);
        }
    }

    fn tick(&mut self, state: &State, activities: &Activities) {
        self.0.tick(state, activities);
    }
}
