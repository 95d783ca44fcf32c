//! What each model did in a run and what that cost, so that a user can judge their ladder.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RunView;
use crate::base::agent::{AgentChoice, Usage};
use crate::base::money::{Priced, dollars, known_price, price, priced};
use crate::run::state::{Attempt, State};
use crate::text::plain_line;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    /// `NAME` or `NAME:MODEL`.
    pub agent: String,
    /// The packets on which its work has been judged.
    pub packets: usize,
    /// The packets that landed with its work.
    pub landed: usize,
    /// The packets that landed with its first attempt.
    pub first_try: usize,
    /// All its calls: attempts that failed, reviews and advice too.
    #[serde(flatten, serialize_with = "priced")]
    #[schemars(with = "Priced")]
    pub usage: Usage,
    /// Its cost for each landed packet, as it is printed, if that is known.
    pub price_each: Option<String>,
}

/// Each call of an agent that the run pays for, and what it used.
pub fn calls(state: &State) -> impl Iterator<Item = (&AgentChoice, Usage)> {
    let attempts = state.worklist.all().iter().flat_map(|progress| &progress.attempts);
    let own = attempts.flat_map(Attempt::with_reviews).map(|call| {
        (&call.dispatch.agent, call.worker_result.as_ref().map(|it| it.usage).unwrap_or_default())
    });
    state.planning.iter().map(|(agent, usage)| (agent, *usage)).chain(own)
}

pub fn by_model(state: &State) -> Vec<Spending> {
    let mut models = BTreeMap::<_, Spending>::new();
    for (agent, usage) in calls(state) {
        let model = models.entry(agent).or_default();
        model.usage = model.usage + usage;
    }
    for progress in state.worklist.all() {
        let has_landed = progress.verified.is_some() && progress.phase.is_landed();
        let winner = progress.latest().filter(|_| has_landed);
        let failures = progress.attempts.iter().filter(|a| a.counts() && a.is_rejected());
        let mut tries = BTreeMap::<_, usize>::new();
        for attempt in failures.chain(winner).filter(|_| progress.query.is_none()) {
            *tries.entry(&attempt.dispatch.agent).or_default() += 1;
        }
        for (agent, tries) in tries {
            let model = models.entry(agent).or_default();
            let won = winner.is_some_and(|attempt| attempt.dispatch.agent == *agent);
            model.packets += 1;
            model.landed += usize::from(won);
            model.first_try += usize::from(won && tries == 1);
        }
    }
    let complete = |(agent, model): (&AgentChoice, Spending)| {
        let total = model.usage.cost_usd.filter(|_| model.landed > 0);
        let each = Usage { cost_usd: total.map(|it| it / model.landed as f64), ..model.usage };
        Spending { agent: agent.to_string(), price_each: known_price(&each), ..model }
    };
    models.into_iter().map(complete).collect()
}

/// What the run has spent beyond the packets in its view, if that rounds to a cent or more.
pub fn overhead(view: &RunView) -> Option<String> {
    let of_packets: f64 = view.packets.iter().filter_map(|packet| packet.usage.cost_usd).sum();
    view.usage.cost_usd.map(|total| total - of_packets).filter(|rest| *rest >= 0.005).map(dollars)
}

/// Renders the spending as a Markdown table.
pub(crate) fn table(models: &[Spending]) -> String {
    let row = |Spending { agent, packets, landed, first_try, usage, price_each }: &Spending| {
        let rate = match (first_try * 100).checked_div(*packets) {
            Some(percent) => format!("{first_try} of {packets} ({percent}%)"),
            None => "-".to_owned(),
        };
        let each = price_each.as_deref().unwrap_or(if *landed == 0 { "-" } else { "unknown" });
        let agent = plain_line(agent);
        format!("\n| {agent} | {landed} | {rate} | {} | {each} |", price(usage))
    };
    let head = "| model | landed | at the first try | cost | for each landed packet |\n|---|---|---|---|---|";
    models.iter().map(row).fold(head.to_owned(), |table, row| table + &row)
}
