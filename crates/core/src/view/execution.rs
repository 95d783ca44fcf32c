//! How one execution of a task ended. It is a stored format, and what `task history --json` prints.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RunView;
use super::summary::headline;
use crate::base::agent::Usage;
use crate::base::id::RunId;
use crate::result::Status;
use crate::run::event::Outcome;
use crate::run::state::{Phase, State};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Execution {
    #[schemars(with = "String")]
    pub started: Timestamp,
    pub outcome: ExecutionOutcome,
    pub summary: String,
    /// Its run. `None` if it ended before one began.
    pub run: Option<RunId>,
    /// Its session in that run, since a plan's run goes on from one execution to the next.
    pub session: u32,
    pub cost_usd: Option<f64>,
    /// The number of calls of unknown cost. If there are any, `cost_usd` is only a lower bound.
    #[serde(default)]
    pub unpriced_calls: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExecutionOutcome {
    Done,
    #[serde(rename = "no new information")]
    NothingNew,
    /// The next execution goes on from its work.
    Incomplete,
    Failed,
}

impl Execution {
    /// Makes the record of an execution that started no agent.
    pub fn without_run(started: Timestamp, outcome: ExecutionOutcome, summary: String) -> Self {
        Self { started, outcome, summary, run: None, session: 0, cost_usd: None, unpriced_calls: 0 }
    }

    /// Its cost. Tokens are not recorded.
    pub fn usage(&self) -> Usage {
        Usage { cost_usd: self.cost_usd, unpriced_calls: self.unpriced_calls, ..Usage::default() }
    }

    /// Makes the record of the session that has just ended.
    pub fn of(state: &State, now: Timestamp) -> Self {
        let view = RunView::new(state, false, now);
        let reason = view.reason.as_ref().or(view.packets.iter().find_map(|p| p.reason.as_ref()));
        let skill = state.worklist.planned().next().filter(|_| state.rules.follows_skill);
        let report =
            skill.and_then(|progress| Some(&progress.latest()?.worker_result.as_ref()?.report));
        let is_stuck = skill.is_some_and(|progress| {
            progress.phase.question().is_some()
                || state.pause(progress, now).is_some_and(|p| p.until.is_none())
        });
        let saw_nothing = match skill {
            Some(progress) => {
                progress.phase == Phase::Concluded
                    && report.is_some_and(|r| r.status == Status::NothingNew)
            }
            None => !state.has_started_worker(),
        };
        let outcome = match state.outcome() {
            Outcome::Done if saw_nothing => ExecutionOutcome::NothingNew,
            Outcome::Done => ExecutionOutcome::Done,
            Outcome::Failed | Outcome::NotSetUp => ExecutionOutcome::Failed,
            Outcome::Waiting if is_stuck => ExecutionOutcome::Failed,
            Outcome::Waiting | Outcome::Limited | Outcome::Stopped => ExecutionOutcome::Incomplete,
        };
        let description = match skill {
            Some(_) => report.and_then(|report| report.summary.clone()),
            None => Some(format!("{}.", headline(&view))),
        };
        let reason = reason.filter(|_| state.outcome() != Outcome::Done).cloned();
        let summary: Vec<_> = description.into_iter().chain(reason).collect();
        let before = state.session.usage_before;
        Self {
            started: state.session.opened,
            outcome,
            summary: summary.join(" "),
            run: Some(state.run.clone()),
            session: state.session.number,
            cost_usd: state.usage.cost_usd.map(|total| total - before.cost_usd.unwrap_or(0.0)),
            unpriced_calls: state.usage.unpriced_calls.saturating_sub(before.unpriced_calls),
        }
    }
}

impl fmt::Display for ExecutionOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::NothingNew => "no new information",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
        })
    }
}
