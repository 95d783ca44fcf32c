//! `add`: queues packets and returns at once. A hidden command supervises them if no run does.

use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::base::scope::{Pattern, Scope};
use dualloop_core::config::Settings;
use dualloop_core::plan::{Openness, Packet, Plan};
use dualloop_core::run::state::State;
use dualloop_core::text::{code, list_some, operand};
use dualloop_host::services::add;
use dualloop_host::services::steer::{self, CommandLine, Launch};
use dualloop_host::store::inbox::Inbox;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::{input, lock};
use dualloop_host::supervisor::{RunInput, Supervisor};
use dualloop_host::{Error, Repo, Result, runs};
use jiff::Timestamp;

use super::run::continue_with;
use super::{check, choose, current_folder, patterns, repo_here, settings_here, with_warnings};
use crate::cli::{AddArgs, TaskFlags};
use crate::exit::Exit;
use crate::term;

const LOCK_POLL: Duration = Duration::from_millis(100);

pub fn add(AddArgs { task, from, id, details, after, mut agent, run }: AddArgs) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let is_running = lock::supervisor(&Layout::new(&repo)?).is_some();
    let mut run = run.id().map(|id| runs::locate(&repo, id).map(|(.., it)| it.run)).transpose()?;
    if !is_running && run.is_none() {
        choose::agent_if_unnamed(&mut agent, &settings, &repo)?;
    }
    let mut packets = match from {
        Some(path) if !is_running && run.is_none() => {
            return run_in_background(&repo, &path, &agent);
        }
        Some(path) => new_in(&repo, &path, run.as_ref())?,
        None => {
            let packet = packet_for(task.unwrap_or_default(), details, &repo, &settings)?;
            let id = id.unwrap_or_else(|| fresh_id(&packet));
            let ids;
            (run, ids) = add::dependencies(&repo, run, &after)?;
            vec![Packet { id, after: ids, ..packet }]
        }
    };
    for packet in packets.iter_mut().filter(|packet| packet.agent.is_empty()) {
        packet.agent.clone_from(&agent);
    }
    if packets.is_empty() {
        term::info("Nothing in it is new.");
        return Ok(Exit::Success);
    }
    check::warn(&Plan { packets: packets.clone(), ..Plan::default() }, &settings);
    let ids: Vec<_> = packets.iter().map(|packet| packet.id.to_string()).collect();
    let names = list_some(ids.iter().map(|id| code(id)), 20);
    let before = if is_running { None } else { runs::latest(&Layout::new(&repo)?, |_| true)? };
    let joined = add::submit(&repo, run, packets)?.run()?;
    term::print_bytes(format!("{}\n", ids.join("\n")).as_bytes());
    if let Some(State { run, .. }) =
        before.filter(|it| it.is_unfinished() && Some(&it.run) != joined.as_ref())
    {
        term::info(&format!("The earlier run is not finished. `--run {run}` reaches it."));
    }
    term::info(&match joined {
        Some(run) => format!("Added {names} to run {run}. See `dualloop status`."),
        None => format!("Queued {names}, to begin when the current run has ended."),
    });
    Ok(Exit::Success)
}

/// Makes the packet for a task on the command line. With no `--file` it is open, and starts from
/// the files that its words name.
pub fn packet_for(
    task: String,
    flags: TaskFlags,
    repo: &Repo,
    settings: &Settings,
) -> Result<Packet> {
    let TaskFlags { files, checks, allow } = flags;
    if task.trim().is_empty() || checks.iter().any(|check| check.trim().is_empty()) {
        return Err(Error::Usage("neither the task nor a check can be empty.".into()));
    }
    let given = Scope::new(patterns(repo, &files)?);
    let names: Vec<_> = given.patterns().iter().map(Pattern::as_str).collect();
    let id = PacketId::for_task(&task, &names.join("\n"));
    let (open, files) = match files.is_empty() {
        true => (Openness::Open, add::files_named_in(&task, repo, settings)?),
        false => (Openness::Closed, given),
    };
    Ok(Packet { open, checks, allow, ..Packet::new(id, task, files) })
}

/// An id that differs each time, since a run may be given the same task twice.
pub fn fresh_id(packet: &Packet) -> PacketId {
    PacketId::for_task(&packet.task, &Timestamp::now().to_string())
}

/// The packets of a plan that are neither merged nor in the run.
fn new_in(repo: &Repo, path: &Utf8Path, run: Option<&RunId>) -> Result<Vec<Packet>> {
    let (plan, (_, state)) =
        (with_warnings(input::plan(path)?), runs::chosen(repo, run.map(RunId::as_str))?);
    if !plan.hidden_checks.is_empty() {
        let advice = format!("Use `dualloop run {}`", operand(path));
        return Err(Error::Usage(format!(
            "a plan with hidden checks cannot join a run. {advice}."
        )));
    }
    let is_own =
        state.source.as_deref() == path.canonicalize_utf8().ok().as_ref().map(|it| it.as_str());
    if is_own && state.session.outcome.is_none() {
        term::info(&format!("Run {} takes up the changes to {path} by itself.", state.run));
        return Ok(Vec::new());
    }
    if plan.list.is_some() {
        term::info(&format!(
            "Once they are merged, `dualloop run {}` ticks them off.",
            operand(path)
        ));
    }
    let mut packets = add::unmerged(repo, plan)?;
    packets.retain(|packet| state.worklist.find_same_task(packet).is_none());
    Ok(packets)
}

fn run_in_background(repo: &Repo, plan: &Utf8Path, agent: &[AgentChoice]) -> Result<Exit> {
    let line = CommandLine::of("run").option("agent", agent).operand(plan.as_str());
    Ok(match steer::launch(&Layout::new(repo)?, &current_folder()?, &line)? {
        Launch::Running { remarks } => {
            term::info(&format!("{remarks}It goes on in the background. See `dualloop status`."));
            Exit::Success
        }
        Launch::Ended(reply) => {
            term::info(reply.remarks.trim_end());
            if reply.code == Some(Exit::Invalid as i32) { Exit::Invalid } else { Exit::Success }
        }
    })
}

/// Supervises the additions in the inbox, until another supervisor or this one has taken them all.
pub fn feed() -> Result<Exit> {
    let inbox = Inbox::new(&Layout::new(&repo_here()?)?);
    while let Some((oldest, _)) = inbox.additions().next() {
        let (repo, settings) = settings_here()?;
        let Some(supervisor) = Supervisor::try_take(repo, settings)? else {
            std::thread::sleep(LOCK_POLL);
            continue;
        };
        if !oldest.is_pending() {
            continue;
        }
        match continue_with(supervisor, RunInput::Added) {
            Ok(Exit::Stopped) => return Ok(Exit::Stopped),
            Err(error) if oldest.is_pending() => oldest.refuse(&error.to_string())?,
            ended => drop(ended?),
        }
    }
    Ok(Exit::Success)
}
