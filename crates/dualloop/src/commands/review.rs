//! `drop`, `merge` and `discard`. A running supervisor carries them out, or else a session that
//! calls no agent.

use std::time::Duration;

use dualloop_core::base::id::{PacketNumber, RunId};
use dualloop_core::run::event::{Flags, Halt, Request};
use dualloop_core::run::state::{MergeRequest, State};
use dualloop_core::text::{code, list_some};
use dualloop_core::view::PacketView;
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::inbox::{Inbox, Sent};
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunInput, RunRequest, Supervisor};
use dualloop_host::{Error, Result, runs};
use jiff::Timestamp;

use super::request::require_acceptance;
use super::session::{run_session, take_ignoring_bad_settings};
use super::{finish, repo_here, settings_here};
use crate::cli::{WhichPacket, WhichRun};
use crate::exit::Exit;
use crate::term;

const POLL: Duration = Duration::from_millis(50);

/// The run, which must be one that the user started.
fn find(run: &WhichRun) -> Result<(Layout, State)> {
    let (layout, state) = runs::chosen(&repo_here()?, run.id())?;
    let why = match state.is_discarded {
        _ if !layout.is_main() => "is a scheduled task's, which merges its own work",
        true => "was discarded",
        false => return Ok((layout, state)),
    };
    Err(Error::Usage(format!("run {} {why}.", state.run)))
}

pub fn drop_packet(WhichPacket { id, run }: &WhichPacket) -> Result<Exit> {
    let (layout, before) = find(run)?;
    let packet = runs::packet_in(&before, id)?;
    require_acceptance(&before, packet, &Request::Drop)?;
    let sent = Inbox::new(&layout).send(before.run.clone(), packet, Request::Drop)?;
    let state = carry_out(&before.run, &sent, |_| true)?;
    if state.worklist[packet].dropped.is_none() {
        // It was merged meanwhile.
        require_acceptance(&state, packet, &Request::Drop)?;
    }
    let is_new = |it: &PacketNumber| before.worklist[*it].dropped.is_none();
    let dropped = before.with_dependents(packet).into_iter().filter(is_new);
    term::info(&format!(
        "Dropped {}. The work is kept: `dualloop diff ID` shows it, and `dualloop retry ID` brings \
         it back.",
        ids(&state, dropped)
    ));
    Ok(Exit::Success)
}

pub fn merge(wanted: &[String], run: &WhichRun) -> Result<Exit> {
    let (layout, state) = find(run)?;
    let mut packets = Vec::new();
    for id in wanted {
        let progress = state.worklist.final_replacement(runs::packet_in(&state, id)?);
        if !progress.phase.is_landed() {
            let is = PacketView::new(&state, progress, Timestamp::now()).state;
            return Err(Error::Usage(format!("`{id}` is {is}. Only landed work can be merged.")));
        }
        packets.extend((!progress.is_merged()).then_some(progress.number));
    }
    let all: Vec<_> = state.branch.landed.iter().map(|landing| landing.packet).collect();
    let packets = if wanted.is_empty() { all.clone() } else { state.with_foundations(&packets) };
    if packets.is_empty() && !(wanted.is_empty() && state.branch.has_work()) {
        term::info(&format!("Nothing is left to merge into {}.", state.target));
        return Ok(Exit::Success);
    }
    if state.branch.edit.is_some() && packets != all {
        return Err(Error::Usage(format!(
            "you have edited {}, so it is merged whole or not at all. Drop what you do not want, \
             and then `dualloop merge`.",
            state.branch.name
        )));
    }
    let sent = Inbox::new(&layout).ask_to_merge(state.run.clone(), packets.clone())?;
    let state = carry_out(&state.run, &sent, |state| state.pending_merge().is_none())?;
    Ok(report_merge(&state, &packets))
}

fn report_merge(state: &State, packets: &[PacketNumber]) -> Exit {
    let (merged, left): (Vec<_>, Vec<_>) =
        packets.iter().partition(|it| state.worklist[**it].is_merged());
    if !merged.is_empty() {
        term::info(&format!("Merged {} into {}.", ids(state, merged), state.target));
    }
    let (exit, cause) = match (&state.session.merge_request, &state.session.halt) {
        (Some(MergeRequest::Ended), _) if left.is_empty() => return Exit::Success,
        (Some(MergeRequest::Refused(reason)), _) => (Exit::Waiting, reason.clone()),
        (Some(MergeRequest::Failed(reason)), _) => (Exit::Failure, reason.clone()),
        (_, Some(Halt::Stop)) => (Exit::Stopped, "it was stopped.".into()),
        (_, Some(Halt::SetUp(cause) | Halt::BrokenBase(cause) | Halt::Fault(cause))) => {
            (Exit::Failure, cause.clone())
        }
        _ => {
            let left = ids(state, left);
            (Exit::Failure, format!("not merged: {left}. `dualloop show ID` says why."))
        }
    };
    term::error(&cause);
    exit
}

pub fn discard(run: &WhichRun) -> Result<Exit> {
    let (layout, state) = find(run)?;
    if JournalFollower::find(&repo_here()?, state.run.as_str())?.is_running() {
        runs::stop(&layout)?;
    }
    let request = RunRequest { subject: RunInput::Discard(state.run), flags: Flags::default() };
    let closed = run_session(&mut take_ignoring_bad_settings(layout)?, request)?;
    term::info(&format!("Run {} is closed, and nothing more of it will be merged.", closed.run));
    if state.branch.has_work() {
        term::info(&format!("Its work stays on {} until you delete that.", closed.branch.name));
    }
    for pull in closed.pulls.open() {
        term::info(&format!("{} is still open.", pull.url));
    }
    Ok(Exit::Success)
}

/// Has a request in the inbox carried out, and returns the run's state once it `is_done`.
fn carry_out(run: &RunId, sent: &Sent, is_done: impl Fn(&State) -> bool) -> Result<State> {
    let carried_out = await_supervisor(run, sent, is_done);
    // A request that has failed must not take effect later.
    sent.remove().and(carried_out)
}

fn await_supervisor(run: &RunId, sent: &Sent, is_done: impl Fn(&State) -> bool) -> Result<State> {
    let mut follower = JournalFollower::find(&repo_here()?, run.as_str())?;
    loop {
        let is_taken = !sent.is_pending();
        follower.refresh()?;
        if is_taken && (is_done(follower.state()) || !follower.is_running()) {
            return Ok(follower.state().clone());
        }
        if !is_taken && !follower.is_running() {
            let (repo, settings) = settings_here()?;
            let supervisor = match follower.is_latest() {
                true => Supervisor::try_take(repo, settings)?,
                false => Some(Supervisor::take(repo, settings)?),
            };
            if let Some(mut supervisor) = supervisor {
                let subject = RunInput::Review(run.clone());
                let state =
                    run_session(&mut supervisor, RunRequest { subject, flags: Flags::default() })?;
                return finish::report(&supervisor, &state).map(|_| state);
            }
        }
        std::thread::sleep(POLL);
    }
}

fn ids(state: &State, packets: impl IntoIterator<Item = PacketNumber>) -> String {
    list_some(packets.into_iter().map(|it| code(state.worklist[it].packet.id.as_str())), 20)
}
