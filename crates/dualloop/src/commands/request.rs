//! `answer` and `retry`: requests that reach the supervisor through its inbox.

use dualloop_core::plan::Allowance;
use dualloop_core::result::Needs;
use dualloop_core::run::event::Request;
use dualloop_core::run::state::Phase;
use dualloop_core::text::{code, list_some, operand};
use dualloop_core::view::PacketView;
use dualloop_host::store::inbox::Inbox;
use dualloop_host::store::lock;
use dualloop_host::{Error, Result, runs};
use jiff::Timestamp;

use super::{patterns, repo_here};
use crate::exit::Exit;
use crate::term;

pub fn answer(
    id: &str,
    text: Option<String>,
    grants_all: bool,
    files: &[String],
    allow: Vec<Allowance>,
) -> Result<Exit> {
    let repo = repo_here()?;
    let (_, state, packet) = runs::with_packet(&repo, id)?;
    let (progress, mut given) =
        (&state.worklist[packet], Needs { files: patterns(&repo, files)?, allow });
    if grants_all && text.is_none() && given.is_empty() {
        if let Some(offer) = progress.offer() {
            term::info(offer.details().trim_end());
            return send(id, Request::Grant { attempt: offer.attempt.number });
        } else if progress.needs.is_empty() || progress.phase.question().is_none() {
            return Err(Error::Usage(format!(
                "`{id}` has asked for nothing, and has no work that only an allowance holds back. \
                 See `dualloop show {}`.",
                operand(id)
            )));
        }
    }
    if grants_all {
        given.files.extend_from_slice(&progress.needs.files);
        given.allow.extend_from_slice(&progress.needs.allow);
    }
    let is_withheld = |name: &&str| given.names().all(|given| given != *name);
    let withheld = list_some(progress.needs.names().filter(is_withheld).map(code), 10);
    let (text, Needs { files, allow }) = (text.unwrap_or_else(|| "Go ahead.".into()), given);
    send(id, Request::Answer { text, files, allow })?;
    if !withheld.is_empty() {
        term::info(&format!("It asked for {withheld}, which this answer does not grant."));
    }
    Ok(Exit::Success)
}

pub fn send(id: &str, request: Request) -> Result<Exit> {
    let (layout, state, packet) = runs::with_packet(&repo_here()?, id)?;
    if state.rules.follows_skill {
        return Err(Error::Usage(format!(
            "`{id}` is a scheduled task. Put what it should know in its skill, and start it again \
             with `dualloop task run {}`.",
            operand(id)
        )));
    }
    let progress = &state.worklist[packet];
    if !state.accepts(packet, &request) {
        let view = PacketView::new(&state, progress, Timestamp::now());
        let needs = match (&request, &progress.phase) {
            (Request::Answer { .. }, Phase::Failed { .. }) => {
                "`dualloop retry` gives it new attempts."
            }
            (Request::Answer { .. }, _) => "It has asked no question.",
            (Request::Accept, _) => "Its worker has not said that nothing needs doing.",
            (Request::Grant { .. }, _) => "That work has been replaced.",
            (Request::Retry, Phase::Waiting { .. }) => "Use `dualloop answer`.",
            (Request::Retry, _) => "Only a failed packet can be retried.",
        };
        let reason = view.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        return Err(Error::Usage(format!("`{id}` is {}{reason}. {needs}", view.state)));
    }
    Inbox::new(&layout).send(state.run.clone(), packet, request)?;
    term::info(&match lock::supervisor(&layout).filter(|_| state.session.outcome.is_none()) {
        Some(_) => format!("`{id}` goes on in the running run."),
        None if layout.is_main() => format!("`{id}` goes on at the next `dualloop resume`."),
        None => format!("`{id}` goes on at its task's next execution."),
    });
    Ok(Exit::Success)
}
