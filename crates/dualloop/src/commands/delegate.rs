//! `delegate`: a plan of one packet, from the command line. During a run, the packet joins that.

use std::time::Duration;

use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::Flags;
use dualloop_core::run::state::{PacketProgress, Phase, State};
use dualloop_core::view::{PacketState, PacketView};
use dualloop_host::services::add;
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::lock;
use dualloop_host::supervisor::{RunInput, RunRequest};
use dualloop_host::{Error, Repo, Result, runs};
use jiff::Timestamp;

use super::add::{fresh_id, packet_for};
use super::{check, choose, run, settings_here};
use crate::cli::DelegateArgs;
use crate::exit::Exit;
use crate::term;

const POLL: Duration = Duration::from_millis(100);

pub fn delegate(DelegateArgs { task, details, flags }: DelegateArgs) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let packet = packet_for(task, details, &repo, &settings)?;
    let plan = Plan { packets: vec![packet.clone()], is_delegated: true, ..Plan::default() };
    if lock::supervisor(&Layout::new(&repo)?).is_some() {
        check::warn(&plan, &settings);
        return join(&repo, packet, flags.into());
    }
    let subject = RunInput::Plan { source: None, plan };
    let mut request = RunRequest { subject, flags: flags.into() };
    choose::agent_for(&mut request, &settings, &repo)?;
    run::supervise_with(settings, repo, request)
}

/// Adds the packet to the running run, and waits until that has dealt with it.
fn join(repo: &Repo, packet: Packet, mut flags: Flags) -> Result<Exit> {
    let agent = std::mem::take(&mut flags.agent);
    let merges = runs::latest(&Layout::new(repo)?, |_| true)?.map(|it| it.session.policy.merge);
    if flags != (Flags { merge: flags.merge.and(merges), ..Flags::default() }) {
        return Err(Error::Usage(
            "a run is under way, and the task would join it, with that run's limits and its way to \
             merge. Leave out all of a run's flags but --agent, or wait for it to end."
                .into(),
        ));
    }
    let id = fresh_id(&packet);
    let submitted = add::submit(repo, None, vec![Packet { id: id.clone(), agent, ..packet }])?;
    let run = loop {
        match submitted.run()? {
            Some(run) => break run,
            None => std::thread::sleep(POLL),
        }
    };
    term::info(&format!(
        "`{id}` has joined run {run}, and goes on there if this command is ended."
    ));
    let mut follower = JournalFollower::find(repo, run.as_str())?;
    let packet = runs::packet_in(follower.state(), id.as_str())?;
    term::stream::join(follower.state());
    let is_settled = |state: &State| is_settled(state, state.worklist.final_replacement(packet));
    while follower.is_running() && !is_settled(follower.state()) {
        std::thread::sleep(POLL);
        follower.refresh()?;
    }
    Ok(report(follower.state(), follower.state().worklist.final_replacement(packet)))
}

fn is_settled(state: &State, progress: &PacketProgress) -> bool {
    match progress.phase {
        Phase::Landed { merged: false, .. } => {
            !state.session.policy.merge && !state.session.flags.pr
                || state.queue.refusal().is_some()
        }
        ref phase => !phase.is_open() || matches!(phase, Phase::Waiting { .. }),
    }
}

fn report(state: &State, progress: &PacketProgress) -> Exit {
    let view = PacketView::new(state, progress, Timestamp::now());
    term::print(&term::packet(&view));
    match (view.state, state.queue.refusal()) {
        (PacketState::Done, _) if view.merged || !state.session.policy.merge => Exit::Success,
        (PacketState::Done, Some(reason)) => {
            term::info(reason);
            Exit::Waiting
        }
        (PacketState::Failed | PacketState::Skipped, _) => Exit::Failure,
        (PacketState::AwaitingInput, _) => Exit::Waiting,
        // The run has ended first.
        _ => state.session.outcome.map_or(Exit::Stopped, Exit::from),
    }
}
