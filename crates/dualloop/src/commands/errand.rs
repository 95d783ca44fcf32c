//! Sends an agent on one errand, beside whatever else is running.

use std::time::Instant;

use dualloop_core::base::money::cost;
use dualloop_core::config::Settings;
use dualloop_core::result::Report;
use dualloop_core::run::event::{Ending, Flags};
use dualloop_core::run::query::Errand;
use dualloop_core::run::state::Phase;
use dualloop_core::view::{PacketView, RunView, spending};
use dualloop_host::supervisor::{Effort, Order, Site, Subject};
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
    errand: Errand,
    flags: Flags,
) -> Result<Result<(Report, Effort), Exit>> {
    let mut order = Order { subject: Subject::Errand(errand), flags };
    choose::agent_for(&mut order, &settings, &repo)?;
    let mut site = Site::take_spare(repo, settings)?;
    let began = Instant::now();
    let state = hold_session(&mut site, order)?;
    let calls = spending::calls(&state).map(|(agent, usage)| (agent.clone(), usage)).collect();
    let effort = Effort { calls, time: began.elapsed() };
    let Some(progress) = state.worklist.all().first() else { return Ok(Err(Exit::Failure)) };
    if state.usage.cost_usd.is_some() || state.usage.input_tokens > 0 {
        term::tell(&format!("Cost: {}.", cost(&state.usage)));
    }
    let harvest = progress.latest().and_then(|attempt| attempt.harvest.as_ref());
    Ok(match harvest {
        Some(harvest) if progress.phase == Phase::Concluded => Ok((harvest.report.clone(), effort)),
        Some(harvest) if let Ending::Blocked { question } = &harvest.ending => {
            term::error(&format!("the agent needs to know more: {question}"));
            Err(Exit::Waiting)
        }
        _ => {
            let now = Timestamp::now();
            let reason = RunView::new(&state, false, now).reason;
            let reason = reason.or(PacketView::new(&state, progress, now).reason);
            term::error(&format!("there is no answer. {}", reason.unwrap_or_default()));
            if let Some(attempt) = progress.latest() {
                let logs = site.layout().attempt(&state.run, progress.number, attempt);
                term::tell(&format!("The agent's output is in {logs}."));
            }
            Err(state.outcome().into())
        }
    })
}
