//! A task's executions and missed firings as one list, for the terminal and the dashboard.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Execution, ExecutionOutcome, Missed};
use crate::base::id::RunId;
use crate::base::money::known_price;
use crate::config::schedule::local;
use crate::text::count;

#[derive(Debug, Serialize, JsonSchema)]
pub struct HistoryRow {
    /// The time, in the task's zone.
    pub when: String,
    /// `None` for firings that were missed.
    pub outcome: Option<ExecutionOutcome>,
    pub summary: String,
    pub price: Option<String>,
    pub run: Option<RunId>,
    pub session: u32,
}

impl HistoryRow {
    /// Returns the rows, oldest first.
    pub fn all(executions: &[Execution], missed: &[Missed], zone: &TimeZone) -> Vec<Self> {
        let executions = executions.iter().map(|it| {
            let row = Self {
                when: local(it.started, zone),
                outcome: Some(it.outcome),
                summary: it.summary.clone(),
                price: known_price(&it.usage()),
                run: it.run.clone(),
                session: it.session,
            };
            (it.started, row)
        });
        let missed = missed.iter().map(|it| {
            let (when, summary) = (local(it.first, zone), why_missed(it, zone));
            (it.first, Self { when, outcome: None, summary, price: None, run: None, session: 0 })
        });
        let mut rows: Vec<_> = missed.chain(executions).collect();
        rows.sort_by_key(|(at, _)| *at);
        rows.into_iter().map(|(_, row)| row).collect()
    }
}

pub fn why_missed(missed: &Missed, zone: &TimeZone) -> String {
    match missed.count {
        1 => missed.reason.to_string(),
        many => {
            let firings = count(many as usize, "firing");
            format!("{firings} up to {}: {}", local(missed.last, zone), missed.reason)
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_small_cost_does_not_look_free_nor_a_partial_one_whole() {
        let done = Execution::without_run(Timestamp::UNIX_EPOCH, ExecutionOutcome::Done, "".into());
        let small = Execution { cost_usd: Some(0.0031), ..done.clone() };
        let partial = Execution { cost_usd: Some(0.5), unpriced_calls: 1, ..done };
        let rows = HistoryRow::all(&[small, partial], &[], &TimeZone::UTC);
        let prices: Vec<_> = rows.into_iter().filter_map(|row| row.price).collect();
        assert_eq!(prices, ["$0.0031", "at least $0.50"]);
    }
}
