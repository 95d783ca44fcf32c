//! `answer`, `retry` and `revise`: requests that reach the supervisor through its inbox.

use dualloop_core::base::id::PacketNumber;
use dualloop_core::result::Needs;
use dualloop_core::run::event::Request;
use dualloop_core::run::state::{Phase, State};
use dualloop_core::text::{code, list_some, operand};
use dualloop_core::view::PacketView;
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::inbox::Inbox;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::lock;
use dualloop_host::{Error, Result, runs};
use jiff::Timestamp;

use super::{patterns, repo_here};
use crate::cli::{AnswerArgs, Grants, WhichPacket};
use crate::exit::Exit;
use crate::term;

/// A packet, with its run and that run's instance.
type Found = (Layout, State, PacketNumber);

fn find(WhichPacket { id, run }: &WhichPacket) -> Result<Found> {
    runs::with_packet(&repo_here()?, run.id(), id)
}

fn needs(Grants { files, allow }: Grants) -> Result<Needs> {
    Ok(Needs { files: patterns(&repo_here()?, &files)?, allow })
}

pub fn retry(packet: &WhichPacket, grants: Grants) -> Result<Exit> {
    let more = Some(needs(grants)?).filter(|needs| !needs.is_empty());
    send(&find(packet)?, more.map_or(Request::Retry, Request::RetryWith))
}

pub fn revise(WhichPacket { id, run }: &WhichPacket, text: String) -> Result<Exit> {
    if text.trim().is_empty() {
        return Err(Error::Usage("the text is empty. Say what is to change.".into()));
    }
    let (layout, state) = runs::chosen(&repo_here()?, run.id())?;
    let packet = runs::packet_in(&state, id)?;
    send(&(layout, state, packet), Request::Revise { text })
}

pub fn answer(args: AnswerArgs) -> Result<Exit> {
    let AnswerArgs { packet, text, accept, grant: grants_all, attempt, grants } = args;
    let (found, id) = (&find(&packet)?, &packet.id);
    if accept {
        return send(found, Request::Accept);
    } else if let Some(attempt) = attempt {
        return send(found, Request::Grant { attempt });
    }
    let (progress, mut given) = (&found.1.worklist[found.2], needs(grants)?);
    if grants_all && text.is_none() && given.is_empty() {
        if let Some(offer) = progress.offer() {
            term::info(offer.details().trim_end());
            return send(found, Request::Grant { attempt: offer.attempt.number });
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
    send(found, Request::Answer { text, files, allow })?;
    if !withheld.is_empty() {
        term::info(&format!("It asked for {withheld}, which this answer does not grant."));
    }
    Ok(Exit::Success)
}

fn send((layout, state, packet): &Found, request: Request) -> Result<Exit> {
    require_acceptance(state, *packet, &request)?;
    Inbox::new(layout).send(state.run.clone(), *packet, request)?;
    let (id, run) = (&state.worklist[*packet].packet.id, &state.run);
    let is_latest = JournalFollower::latest_at(layout)?.as_ref() == Some(run);
    let is_running =
        is_latest && state.session.outcome.is_none() && !state.session.policy.without_agents;
    term::info(&match lock::supervisor(layout).filter(|_| is_running) {
        Some(_) => format!("`{id}` goes on in the running run."),
        None if !layout.is_main() => format!("`{id}` goes on at its task's next execution."),
        None if is_latest => format!("`{id}` goes on at the next `dualloop resume`."),
        None => format!("`{id}` goes on at the next `dualloop resume --run {run}`."),
    });
    Ok(Exit::Success)
}

/// Fails, and says what to do in its place, if the packet cannot take the request.
pub fn require_acceptance(state: &State, packet: PacketNumber, request: &Request) -> Result<()> {
    let progress = &state.worklist[packet];
    let id = progress.packet.id.as_str();
    if state.rules.follows_skill {
        return Err(Error::Usage(format!(
            "`{id}` is a scheduled task. Put what it should know in its skill, and start it again \
             with `dualloop task run {}`.",
            operand(id)
        )));
    }
    if state.accepts(packet, request) {
        return Ok(());
    }
    let is_removal = matches!(request, Request::Revise { .. } | Request::Drop);
    let advice = match (request, &progress.phase) {
        _ if state.is_discarded => "Its run was discarded.",
        _ if is_removal && (progress.is_merged() || state.pulls.merge_of(packet).is_some()) => {
            "It is merged: `dualloop undo` reverts it, and `dualloop add` has it changed."
        }
        (_, Phase::Landed { .. }) if is_removal => {
            "It, or work that builds on it, is part of a commit of yours on the run's branch. \
             Change that with git."
        }
        (Request::Answer { .. } | Request::Revise { .. }, Phase::Failed { .. }) => {
            "`dualloop retry` gives it new attempts."
        }
        (Request::Answer { .. }, Phase::Landed { merged: false, .. }) => {
            "It has asked no question. `dualloop revise` sends it back."
        }
        (Request::Answer { .. }, _) => "It has asked no question.",
        (Request::Accept, _) => "Its worker has not said that nothing needs doing.",
        (Request::Grant { .. }, _) => "That work has been replaced.",
        (Request::Drop | Request::Undone, _) => "It is out of the run already.",
        (_, Phase::Waiting { .. }) => "Use `dualloop answer`.",
        (Request::Revise { .. }, _) => "Only work that has passed can be revised.",
        (Request::Retry | Request::RetryWith(_), _) => {
            "Only a failed or dropped packet can be retried."
        }
    };
    let view = PacketView::new(state, progress, Timestamp::now());
    let reason = view.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    Err(Error::Usage(format!("`{id}` is {}{reason}. {advice}", view.state)))
}
