//! Works out a call's cost: from the CLI's output, from the worker's result, or from its tokens.

use dualloop_core::base::agent::{Conversation, Usage};
use dualloop_core::result::WorkerReport;
use dualloop_core::run::event::Ending;

use super::Worker;
use crate::agent::Transcript;

impl Worker<'_> {
    /// Adds an estimated cost, if the CLI reported none and the model has a price.
    pub(super) fn with_estimated_cost(&self, usage: Usage) -> Usage {
        let estimate = || Some(self.assignment.price?.of(&usage));
        let estimate = (usage.input_tokens > 0 && usage.cost_usd.is_none()).then(estimate);
        Usage { cost_usd: usage.cost_usd.or(estimate.flatten()), ..usage }
    }

    pub(super) fn charge(
        &self,
        transcript: Transcript,
        report: &WorkerReport,
        ending: &Ending,
    ) -> (Usage, Option<Conversation>) {
        let Transcript { usage: reported, mut conversation, .. } = transcript;
        let mut usage = self.with_estimated_cost(reported);
        match &mut conversation {
            None => usage.cost_usd = usage.cost_usd.or(report.cost_usd),
            // A CLI that was killed includes this call's cost in its next total.
            Some(Conversation { totals, .. }) if reported.cost_usd.is_none() => {
                *totals = *totals + Usage { cost_usd: usage.cost_usd, ..Usage::default() };
            }
            Some(_) => {}
        }
        let did_nothing =
            usage.input_tokens == 0 && matches!(ending, Ending::Unavailable(_) | Ending::Forgot);
        if did_nothing {
            // Drop a cost of zero, or a run whose other costs are unknown would seem to be free.
            usage.cost_usd.take_if(|cost| *cost == 0.0);
        } else if usage.cost_usd.is_none() {
            usage.unpriced_calls = 1;
        }
        (usage, conversation)
    }
}
