//! Runs one query of an agent, alongside whatever else is running.

use std::time::Instant;

use dualloop_core::base::money::cost;
use dualloop_core::config::Settings;
use dualloop_core::result::WorkerReport;
use dualloop_core::run::event::{Ending, Flags};
use dualloop_core::run::query::Query;
use dualloop_core::run::state::Phase;
use dualloop_core::view::{PacketView, RunView, spending};
use dualloop_host::supervisor::{PlanningCost, RunInput, RunRequest, Supervisor};
use dualloop_host::{Repo, Result};
use jiff::Timestamp;

use super::choose;
use super::session::run_session;
use crate::exit::Exit;
use crate::term;

/// Runs the query, and returns its report and cost. If there is no answer, prints why and returns
/// the exit status.
pub fn run_query(
    settings: Settings,
    repo: Repo,
    query: Query,
    flags: Flags,
) -> Result<Result<(WorkerReport, PlanningCost), Exit>> {
    let mut request = RunRequest { subject: RunInput::Query(query), flags };
    choose::agent_for(&mut request, &settings, &repo)?;
    let mut supervisor = Supervisor::take_spare(repo, settings)?;
    let began = Instant::now();
    let state = run_session(&mut supervisor, request)?;
    let calls = spending::calls(&state).map(|(agent, usage)| (agent.clone(), usage)).collect();
    let planning_cost = PlanningCost { calls, time: began.elapsed() };
    let Some(progress) = state.worklist.all().first() else { return Ok(Err(Exit::Failure)) };
    if state.usage.cost_usd.is_some() || state.usage.input_tokens > 0 {
        term::info(&format!("Cost: {}.", cost(&state.usage)));
    }
    let worker_result = progress.latest().and_then(|attempt| attempt.worker_result.as_ref());
    Ok(match worker_result {
        Some(worker_result) if progress.phase == Phase::Concluded => {
            Ok((worker_result.report.clone(), planning_cost))
        }
        Some(worker_result) if let Ending::Blocked { question } = &worker_result.ending => {
            term::error(&format!("the agent needs to know more: {question}"));
            Err(Exit::Waiting)
        }
        _ => {
            let now = Timestamp::now();
            let reason = RunView::new(&state, false, now).reason;
            let reason = reason.or(PacketView::new(&state, progress, now).reason);
            term::error(&format!("there is no answer. {}", reason.unwrap_or_default()));
            if let Some(attempt) = progress.latest() {
                let logs = supervisor.layout().attempt(&state.run, progress.number, attempt);
                term::info(&format!("The agent's output is in {logs}."));
            }
            Err(state.outcome().into())
        }
    })
}
