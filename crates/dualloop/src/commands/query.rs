//! Sends an agent on one errand, beside whatever else is running.

use std::time::Instant;

use dualloop_core::base::money::cost;
use dualloop_core::config::Settings;
use dualloop_core::result::Report;
use dualloop_core::run::event::{Ending, Flags};
use dualloop_core::run::query::Query;
use dualloop_core::run::state::Phase;
use dualloop_core::view::{PacketView, RunView, spending};
use dualloop_host::supervisor::{PlanningCost, RunInput, RunRequest, Supervisor};
use dualloop_host::{Repo, Result};
use jiff::Timestamp;

use super::choose;
use super::session::hold_session;
use crate::exit::Exit;
use crate::term;

/// What it brought back and took, or else the status to exit with, once the user has been told why.
pub fn consult(
    settings: Settings,
    repo: Repo,
    query: Query,
    flags: Flags,
) -> Result<Result<(Report, PlanningCost), Exit>> {
    let mut order = RunRequest { subject: RunInput::Query(query), flags };
    choose::agent_for(&mut order, &settings, &repo)?;
    let mut supervisor = Supervisor::take_spare(repo, settings)?;
    let began = Instant::now();
    let state = hold_session(&mut supervisor, order)?;
    let calls = spending::calls(&state).map(|(agent, usage)| (agent.clone(), usage)).collect();
    let effort = PlanningCost { calls, time: began.elapsed() };
    let Some(progress) = state.worklist.all().first() else { return Ok(Err(Exit::Failure)) };
    if state.usage.cost_usd.is_some() || state.usage.input_tokens > 0 {
        term::tell(&format!("Cost: {}.", cost(&state.usage)));
    }
    let worker_result = progress.latest().and_then(|attempt| attempt.worker_result.as_ref());
    Ok(match worker_result {
        Some(worker_result) if progress.phase == Phase::Concluded => {
            Ok((worker_result.report.clone(), effort))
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
                term::tell(&format!("The agent's output is in {logs}."));
            }
            Err(state.outcome().into())
        }
    })
}
