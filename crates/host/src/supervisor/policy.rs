//! Turns settings and flags into a session's policy, and refuses if an agent in it cannot start.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::agent::{AgentChoice, BUILT_IN};
use dualloop_core::base::node::{Label, NodePolicy};
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::config::{Reviewer, Settings};
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Event, Flags, Policy, Replay};
use dualloop_core::run::state::{PacketProgress, State};
use jiff::Timestamp;

use crate::agent::find_agent;
use crate::git::Repo;
use crate::remote;
use crate::sys::error::{Error, Result};

pub(super) fn from_settings(
    state: &State,
    flags: &Flags,
    settings: &Settings,
    repo: &Repo,
) -> Result<Policy> {
    let mut policy = before_agents(state, flags, settings)?;
    let may_run = |p: &&PacketProgress| {
        p.is_wanted() && p.case().is_none() && (p.phase.is_open() || p.phase.is_given_up())
    };
    let mut needed = BTreeSet::new();
    for progress in state.worklist.all().iter().filter(may_run) {
        needed.extend(agents_of(&progress.packet, progress.query.is_none(), &policy)?);
    }
    find_agents(needed.into_iter().cloned().collect(), &mut policy, settings, repo)?;
    Ok(policy)
}

/// The policy of a session that only drops, merges or discards work.
pub(super) fn for_review(state: &State, flags: &Flags, settings: &Settings) -> Result<Policy> {
    let policy = before_agents(state, flags, settings)?;
    let (planner, council) = Default::default();
    Ok(Policy { without_agents: true, merge: false, deadline: None, planner, council, ..policy })
}

/// Fails if the session could not run these further packets. Returns an event if its policy has to
/// learn of agents for them.
pub(super) fn for_new_packets(
    old: &Policy,
    packets: &[Packet],
    settings: &Settings,
    repo: &Repo,
) -> Result<Option<Event>> {
    let mut needed = BTreeSet::new();
    for packet in packets {
        require_nodes(packet, settings)?;
        needed.extend(agents_of(packet, true, old)?.into_iter().cloned());
    }
    let mut new = old.clone();
    find_agents(needed, &mut new, settings, repo)?;
    let (aliases, smallest_caps) = (new.aliases.split_off(old.aliases.len()), new.smallest_caps);
    let is_new = !aliases.is_empty() || smallest_caps != old.smallest_caps;
    Ok(is_new.then_some(Event::AgentsFound { aliases, smallest_caps }))
}

fn before_agents(state: &State, flags: &Flags, settings: &Settings) -> Result<Policy> {
    let Settings { agent, project, .. } = settings;
    let has_commands =
        [&project.setup, &project.checks, &project.lint].iter().any(|list| !list.is_empty());
    let shares =
        settings.agents.iter().filter_map(|(name, agent)| Some((name.clone(), agent.slots?)));
    let max_time = flags.max_time.or(settings.max_time);
    let mut policy = Policy {
        reviewer: settings.reviewer.clone(),
        review: settings.review,
        ladder: if flags.agent.is_empty() { agent } else { &flags.agent }.clone(),
        slots: flags.slots.unwrap_or(settings.slots),
        checkouts: settings.checkouts.or(flags.slots).unwrap_or(settings.slots).max(1),
        nodes: None,
        attempts: settings.attempts,
        merge: flags.merge.unwrap_or(settings.merge),
        budget_usd: flags.budget_usd.or(settings.budget),
        smallest_caps: BTreeMap::new(),
        deadline: max_time.and_then(|limit| Timestamp::now().checked_add(limit).ok()),
        baseline_first: has_commands && state.rules.needs_baseline,
        sandbox: crate::sandbox::level(settings.sandbox.mode),
        shares: shares.collect(),
        aliases: Vec::new(),
        planner: settings.planner.clone(),
        council: settings.council.clone(),
        core: project.core.clone(),
        shared: project.shared.clone(),
        without_agents: false,
        project_checks: project.checks.clone(),
        task: None,
        replay: None,
    };
    policy.nodes = node_policy(state, &policy, settings)?;
    Ok(policy)
}

/// Adds what is known of these agents to the policy.
fn find_agents(
    needed: BTreeSet<AgentChoice>,
    policy: &mut Policy,
    settings: &Settings,
    repo: &Repo,
) -> Result<()> {
    for choice in needed {
        let meant =
            settings.resolve_alias(&choice).map_err(|error| Error::Settings(error.to_string()))?;
        match (find_agent(&meant, settings, repo.root()), &mut policy.nodes) {
            (Ok(agent), _) => {
                let cap = agent.smallest_cap_usd().map(|cap| (meant.name.clone(), cap));
                policy.smallest_caps.extend(cap);
            }
            (Err(_), Some(nodes)) => nodes.not_here.push(meant.name.clone()),
            (Err(missing), None) => return Err(missing),
        }
        if *policy.resolve_alias(&choice) != meant {
            policy.aliases.push((choice, meant));
        }
    }
    Ok(())
}

const NO_NODES: &str = "there are no nodes without a `server` under `[remote]` in dualloop.toml";

fn require_nodes(packet: &Packet, settings: &Settings) -> Result<()> {
    if packet.on.is_empty() || settings.remote.server.is_some() {
        return Ok(());
    }
    Err(Error::Settings(format!(
        "`{}` is to run `on` a node with labels, and {NO_NODES}. Name one, or remove `on`.",
        packet.id
    )))
}

/// The policy for nodes. It is `None` without a server, and then nothing may depend on a node.
fn node_policy(state: &State, policy: &Policy, settings: &Settings) -> Result<Option<NodePolicy>> {
    if settings.remote.server.is_some() {
        let commands = settings.agents.iter().filter(|(_, agent)| agent.command.is_some());
        return Ok(Some(NodePolicy {
            version: remote::VERSION.into(),
            patience: settings.remote.lost_after,
            travelling: commands.map(|(name, _)| name.clone()).collect(),
            not_here: Vec::new(),
            trusted: trusted_labels(state, settings)?,
        }));
    }
    for progress in state.worklist.planned().filter(|it| it.phase.is_open() && it.is_wanted()) {
        require_nodes(&progress.packet, settings)?;
    }
    match policy.slots {
        0 => Err(Error::Settings(format!("`--slots 0` leaves all work to nodes, and {NO_NODES}."))),
        _ => Ok(None),
    }
}

/// The labels of the nodes that may run deciding checks. None may if the checks need something that
/// does not leave this machine.
fn trusted_labels(
    state: &State,
    Settings { remote, project, .. }: &Settings,
) -> Result<Vec<Label>> {
    let obstacle = if !state.plan.hidden_checks.is_empty() {
        "hidden checks never leave this machine. Remove them or it"
    } else if !project.copy.is_empty() && !remote.send_copies {
        "the `copy` files stay on this machine. Set `send_copies = true`"
    } else {
        return Ok(remote.trusted.clone());
    };
    match remote.checks_on.is_empty() {
        true => Ok(Vec::new()),
        false => {
            Err(Error::Settings(format!("`checks_on` leaves the checks to nodes, but {obstacle}.")))
        }
    }
}

/// Lets workers start beside the base's checks, once these settings have given a usable verdict.
pub(super) fn adapt_to_known_settings(policy: &mut Policy, state: &State, flags: &Flags) {
    // A packet that is to fix one of the project's checks goes first if that is broken.
    let may_fix_base = |it: &PacketProgress| {
        it.phase.is_open()
            && it.packet.checks.iter().any(|check| policy.project_checks.contains(check))
    };
    policy.baseline_first &= flags.fix_base || state.worklist.planned().any(may_fix_base);
}

pub(super) fn adapt_to_task(policy: &mut Policy, permissions: TaskPermissions, state: &State) {
    // A plan's run continues across executions, and each has a budget of its own.
    policy.budget_usd = policy.budget_usd.map(|each| each + state.usage.cost_usd.unwrap_or(0.0));
    // Nobody is there to review a task's work.
    (policy.task, policy.merge) = (Some(permissions), true);
}

/// Limits what one `follow` may spend.
pub(super) fn adapt_to_follow(policy: &mut Policy, state: &State, settings: &Settings) {
    let limit = state.usage.cost_usd.unwrap_or(0.0) + settings.follow.budget;
    policy.budget_usd = Some(policy.budget_usd.map_or(limit, |budget| budget.min(limit)));
}

/// Limits a replay to one attempt, with no planner or council, whose work is not merged.
pub(super) fn adapt_to_replay(policy: &mut Policy, replay: Replay) {
    policy.ladder.truncate(1);
    (policy.attempts, policy.slots, policy.merge, policy.deadline) =
        (1, policy.slots.min(1), false, None);
    (policy.planner, policy.council) = (Vec::new(), Vec::new());
    policy.replay = Some(replay);
}

/// Every agent that may be called for the packet.
fn agents_of<'a>(
    packet: &'a Packet,
    may_consult: bool,
    policy: &'a Policy,
) -> Result<Vec<&'a AgentChoice>> {
    let ladder = if packet.agent.is_empty() { &policy.ladder } else { &packet.agent };
    if ladder.is_empty() {
        return Err(Error::Settings(format!(
            "no agent is named, and dualloop never picks one for you. Pass `--agent NAME` \
             ({}, or one of your own), or set `agent` in dualloop.toml.",
            BUILT_IN.join(", ")
        )));
    }
    let reviewer = match &policy.reviewer {
        _ if !policy.review.covers(packet) => None,
        Reviewer::Agent(reviewer) => Some(reviewer),
        Reviewer::Default => policy.ladder.first(),
        Reviewer::None => None,
    };
    let consulted = policy.planner.iter().chain(&policy.council).filter(|_| may_consult);
    Ok(ladder.iter().chain(consulted).chain(reviewer).collect())
}
