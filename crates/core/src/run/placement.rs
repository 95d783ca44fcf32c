//! Which machine can take a packet, and which of its slots the packet gets.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::event::{Ending, Pause};
use super::state::{Attempt, PacketProgress, State};
use crate::base::agent::AgentChoice;
use crate::base::id::SlotNumber;
use crate::base::node::{Label, Node, NodeName, SlotId};
use crate::text::{code, list_some};

/// The supervisor's own machine, or a node that takes work.
#[derive(Clone, Copy)]
struct Machine<'a> {
    node: Option<&'a Node>,
    slots: u32,
}

impl<'a> Machine<'a> {
    fn name(self) -> Option<&'a NodeName> {
        self.node.map(|node| &node.name)
    }

    fn labels(self) -> &'a [Label] {
        self.node.map_or(&[], |node| &node.labels)
    }

    fn has_labels_for(self, progress: &PacketProgress) -> bool {
        progress.packet.on.iter().all(|label| self.labels().contains(label))
    }

    /// Whether this is a node on which one of the packet's workers broke and left no files. The
    /// node may lack something that the packet needs.
    fn has_failed(self, progress: &PacketProgress) -> bool {
        let mut calls = progress.attempts.iter().flat_map(Attempt::with_reviews);
        self.node.is_some()
            && calls.any(|call| {
                call.dispatch.node.as_ref() == self.name()
                    && call.ending() == Some(&Ending::Broke)
                    && call.snapshot().is_none()
            })
    }

    fn in_use(self, state: &State) -> BTreeSet<SlotNumber> {
        let held = state.worklist.active().filter_map(|progress| progress.slot.as_ref());
        held.filter(|slot| slot.node.as_ref() == self.name()).map(|slot| slot.number).collect()
    }
}

/// Returns the key under which a pause is stored. It includes the node, since each machine has its
/// own logins and so its own limits.
pub(crate) fn pause_key(agent: &str, node: Option<&NodeName>) -> String {
    node.map_or_else(|| agent.to_owned(), |node| format!("{agent} on {node}"))
}

impl State {
    fn machines(&self) -> impl Iterator<Item = Machine<'_>> {
        let (policy, nodes) = (&self.session.policy, &self.session.nodes);
        let takes_work = |node: &&Node| !node.draining && self.shares_version_with(node);
        let nodes = nodes.iter().filter(takes_work);
        let machines = nodes.map(|node| Machine { node: Some(node), slots: node.slots });
        let own = Machine { node: None, slots: policy.slots };
        [own].into_iter().chain(machines).filter(|machine| machine.slots > 0)
    }

    fn shares_version_with(&self, node: &Node) -> bool {
        self.session.policy.nodes.as_ref().is_some_and(|nodes| nodes.version == node.version)
    }

    /// The total number of slots on all machines.
    pub(crate) fn capacity(&self) -> usize {
        self.machines().map(|machine| machine.slots as usize).sum()
    }

    /// The number of clean checkouts that may be in use at once, here and on trusted nodes.
    pub(crate) fn checkouts(&self) -> usize {
        let policy = &self.session.policy;
        let is_trusted = |node: &&Node| policy.nodes.iter().any(|it| node.takes_checks(it));
        let lent: u32 = self.session.nodes.iter().filter(is_trusted).map(|node| node.slots).sum();
        (policy.checkouts.max(1) + lent) as usize
    }

    pub(crate) fn is_full(&self) -> bool {
        let mut machines = self.machines().peekable();
        machines.peek().is_some()
            && machines.all(|machine| machine.in_use(self).len() >= machine.slots as usize)
    }

    fn can_start(&self, machine: Machine, agent: &str) -> bool {
        let Some(policy) = &self.session.policy.nodes else { return true };
        let among = |agents: &[String]| agents.iter().any(|name| name == agent);
        match machine.node {
            Some(node) => among(&node.agents) || among(&policy.travelling),
            None => !among(&policy.not_here),
        }
    }

    /// Returns the machines that have the packet's labels and its next agent. Those on which it has
    /// failed are left out if there are others.
    fn eligible<'a>(&'a self, progress: &'a PacketProgress) -> impl Iterator<Item = Machine<'a>> {
        let agent = self.next_agent(progress);
        let fits = move |machine: &Machine| {
            machine.has_labels_for(progress)
                && agent.is_none_or(|agent| self.can_start(*machine, &agent.name))
        };
        let has_choice = self.machines().filter(fits).any(|machine| !machine.has_failed(progress));
        self.machines().filter(fits).filter(move |m| !has_choice || !m.has_failed(progress))
    }

    fn pause_on(&self, machine: Machine, agent: &AgentChoice, now: Timestamp) -> Option<&Pause> {
        let pauses = Some(&self.session.pauses).filter(|pauses| !pauses.is_empty())?;
        let agent = self.session.policy.resolve_alias(agent);
        let keys = [agent.name.clone(), agent.to_string()].map(|a| pause_key(&a, machine.name()));
        keys.iter().filter_map(|key| pauses.get(key)).find(|pause| pause.holds_at(now))
    }

    fn usable<'a>(
        &'a self,
        progress: &'a PacketProgress,
        now: Timestamp,
    ) -> impl Iterator<Item = Machine<'a>> {
        let agent = self.next_agent(progress);
        self.eligible(progress).filter(move |&machine| {
            agent.is_none_or(|agent| self.pause_on(machine, agent, now).is_none())
        })
    }

    /// Returns the pause that keeps every machine from taking the packet now, however many slots
    /// are free.
    pub fn pause(&self, progress: &PacketProgress, now: Timestamp) -> Option<Pause> {
        let agent = self.next_agent(progress)?;
        if let Some(reason) = self.unplaceable_reason(progress) {
            let timeout = self.session.policy.nodes.as_ref().map(|nodes| nodes.patience);
            let until = self.session.nodes_changed.checked_add(timeout.unwrap_or_default()).ok();
            return Some(Pause { until: until.filter(|&until| now < until), reason });
        }
        let pauses = self.eligible(progress).map(|machine| self.pause_on(machine, agent, now));
        let pauses: Vec<_> = pauses.collect::<Option<_>>()?;
        pauses.into_iter().min_by_key(|pause| pause.until.unwrap_or(Timestamp::MAX)).cloned()
    }

    /// Why no machine fits the packet, if none does.
    pub(crate) fn unplaceable_reason(&self, progress: &PacketProgress) -> Option<String> {
        let agent = &self.next_agent(progress)?.name;
        if self.eligible(progress).next().is_some() {
            return None;
        }
        let labels = list_some(progress.packet.on.iter().map(|l| code(&l.to_string())), 10);
        let flags = progress.packet.on.iter().map(|label| format!(" --label {label}"));
        let start = format!("Start one with `dualloop node{}`.", flags.collect::<String>());
        let mut reason = if self.machines().any(|machine| machine.has_labels_for(progress)) {
            let among = if labels.is_empty() { String::new() } else { format!(" with {labels}") };
            format!("No machine{among} has the agent `{agent}`. Install it on one.")
        } else if labels.is_empty() {
            format!("No node takes work, and this machine has no slots. {start}")
        } else {
            format!("No node has the labels that it is to run `on`: {labels}. {start}")
        };
        if let Some(policy) = &self.session.policy.nodes
            && let Some(mismatched) =
                self.session.nodes.iter().find(|n| !self.shares_version_with(n))
        {
            reason += &format!(" {}", version_mismatch(mismatched, &policy.version));
        }
        Some(reason)
    }

    pub(crate) fn has_room_for(&self, progress: &PacketProgress, now: Timestamp) -> bool {
        self.usable(progress, now).any(|m| m.in_use(self).len() < m.slots as usize)
    }

    /// Whether the packet may keep that slot. Its node may have gone, and a new session may have
    /// fewer slots.
    pub(crate) fn may_stay_in(
        &self,
        slot: &SlotId,
        progress: &PacketProgress,
        now: Timestamp,
    ) -> bool {
        self.usable(progress, now).any(|machine| {
            machine.name() == slot.node.as_ref()
                && machine.in_use(self).len() <= machine.slots as usize
        })
    }

    /// Picks a free slot for the packet. It prefers the packet's previous slot, and then one that
    /// no other open packet used last.
    pub(crate) fn free_slot(&self, progress: &PacketProgress, now: Timestamp) -> Option<SlotId> {
        let own = progress.latest().map(|attempt| attempt.dispatch.slot_id());
        let is_awaited = |slot: &SlotId| {
            self.previous_packets
                .get(slot)
                .is_some_and(|&previous| self.worklist[previous].phase.is_open())
        };
        let best_slot = |machine: Machine| {
            let in_use = Some(machine.in_use(self)).filter(|s| s.len() < machine.slots as usize)?;
            let free = (1..=machine.slots).map(SlotNumber).filter(|slot| !in_use.contains(slot));
            let free = free.map(|number| SlotId { node: machine.name().cloned(), number });
            let ranked = free.map(|slot| ((Some(&slot) != own.as_ref(), is_awaited(&slot)), slot));
            let (rank, slot) = ranked.min()?;
            let used_by_others = machine.node.map_or(0, |node| node.lent_to_others);
            let busy = in_use.len() as u64 + u64::from(used_by_others);
            // On a crowded node the packet would queue behind another run.
            let is_crowded = busy >= u64::from(machine.slots);
            let load = busy * 1_000 / u64::from(machine.slots);
            // Labelled slots are scarce, so machines with fewer labels are preferred.
            Some((is_crowded, rank, machine.labels().len(), load, slot))
        };
        self.usable(progress, now).filter_map(best_slot).min().map(|(.., slot)| slot)
    }
}

/// Explains that a node gets no work because it runs another version.
pub fn version_mismatch(node: &Node, ours: &str) -> String {
    format!(
        "The node {} runs dualloop {}, and this is {ours}, so it gets no work. Install the same \
         version on both.",
        node.name, node.version
    )
}
