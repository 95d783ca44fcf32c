//! `check`: validates a plan and shows its order, with no agent started.

use camino::Utf8Path;
use dualloop_core::base::agent::BUILT_IN;
use dualloop_core::base::id::PacketId;
use dualloop_core::base::scope::Scope;
use dualloop_core::config::Settings;
use dualloop_core::plan::ownership::Ownership;
use dualloop_core::plan::{Packet, Plan};
use dualloop_host::store::input;
use dualloop_host::store::layout::Layout;
use dualloop_host::{Error, Repo, Result, runs};
use serde_json::json;

use super::{repo_here, settings_of, with_warnings};
use crate::exit::Exit;
use crate::term::{self, Detail, Took};

pub fn check(path: &Utf8Path, json: bool, mermaid: bool) -> Result<Exit> {
    let plan = with_warnings(input::plan(path)?);
    // A plan can be checked outside a repository. Inside one, the project's settings apply.
    let repo = repo_here().ok();
    let settings = settings_of(repo.as_ref())?;
    refuse_unknown_agents(&plan, &settings)?;
    warn(&plan, &settings);
    let (shared, took) = (&settings.project.shared, took(&plan, path, repo.as_ref()));
    if json {
        term::print_json(&as_json(&plan, shared, &took));
    } else if mermaid {
        term::print_bytes(plan.to_mermaid(shared).as_bytes());
    } else {
        term::print(&term::plan_outline(&plan, shared, &took, Detail::Brief));
    }
    Ok(Exit::Success)
}

/// The files that each packet took beyond its own, in the latest run of the plan.
fn took(plan: &Plan, path: &Utf8Path, repo: Option<&Repo>) -> Took {
    let latest_run = || {
        let repo = repo.filter(|_| plan.packets.iter().any(Packet::is_open))?;
        let source = path.canonicalize_utf8().ok()?.into_string();
        // A plan is valid even if the journal cannot be read.
        runs::latest(&Layout::new(repo).ok()?, |it| it.source.as_ref() == Some(&source)).ok()?
    };
    let Some(state) = latest_run() else { return Took::new() };
    let known = plan.packets.iter().filter_map(|packet| state.worklist.find_same_task(packet));
    known.map(|it| (it.packet.id.clone(), it.taken().cloned().collect())).collect()
}

/// Fails if a packet names an undefined agent. Only `run` checks that an agent is installed, since
/// the plan may be meant for another machine.
pub fn refuse_unknown_agents(plan: &Plan, settings: &Settings) -> Result<()> {
    for packet in &plan.packets {
        if let Some(agent) = packet.agent.iter().find(|agent| !settings.has_agent(&agent.name)) {
            return Err(Error::Usage(format!(
                "packet `{}` names the agent `{}`. Use {}, or define [agents.{1}] in dualloop.toml.",
                packet.id,
                agent.name,
                BUILT_IN.join(", ")
            )));
        }
    }
    Ok(())
}

pub fn warn(plan: &Plan, settings: &Settings) {
    for warning in plan.warnings(&settings.project.checks, &settings.project.shared) {
        term::warning(&warning);
        term::stream::notice(&warning);
    }
}

fn ids<'a>(plan: &'a Plan, positions: &[usize]) -> Vec<&'a PacketId> {
    positions.iter().map(|&position| &plan.packets[position].id).collect()
}

fn as_json(plan: &Plan, shared: &Scope, took: &Took) -> serde_json::Value {
    let ownership = Ownership::new(&plan.packets.iter().collect::<Vec<_>>(), shared);
    let packet = |(position, packet): (usize, &Packet)| {
        json!({
            "id": packet.id,
            "task": packet.task,
            "files": packet.files,
            "open": packet.open.as_written(),
            "took": took.get(&packet.id).map_or(&[][..], Vec::as_slice),
            "after": packet.after,
            "checks": packet.checks,
            "criteria": packet.criteria,
            "hidden_checks": packet.hidden_checks,
            "prove": packet.prove,
            "sweep": packet.sweep,
            "allow": packet.allow,
            "issue": packet.issue.map(|issue| issue.to_string()),
            "shares_files_with": ids(plan, &ownership.waits_for(position)),
        })
    };
    json!({
        "goal": plan.goal,
        "packets": plan.packets.iter().enumerate().map(packet).collect::<Vec<_>>(),
        "waves": ownership.waves().iter().map(|wave| ids(plan, wave)).collect::<Vec<_>>(),
    })
}
