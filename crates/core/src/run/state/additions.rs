//! Work that reaches a run after it has begun: new packets, and new words for those that it has.

use std::collections::BTreeSet;

use similar::TextDiff;

use super::{PacketProgress, Phase, State};
use crate::commit::without_instructions;
use crate::plan::{Packet, Plan};
use crate::run::event::TaskEdit;
use crate::text::fenced;

/// How alike two titles must be for an item of a list to count as reworded, and not as new.
const MIN_LIKENESS: f32 = 0.6;
/// The most pairs of items that are compared. A list that has changed more was replaced.
const MAX_COMPARISONS: usize = 400;

impl State {
    /// Says why these packets cannot join the run, if they cannot.
    pub fn refusal_to_add(&self, packets: &[Packet]) -> Option<String> {
        if self.is_discarded {
            return Some(format!("run {} was discarded. Leave out --run.", self.run));
        }
        let new: BTreeSet<_> = packets.iter().map(|packet| &packet.id).collect();
        packets.iter().find_map(|Packet { id, after, sweep, .. }| {
            if self.worklist.find(id.as_str()).is_some() {
                return Some(format!("run {} has a packet `{id}`. Use another id.", self.run));
            }
            after.iter().filter(|other| !new.contains(other)).find_map(|other| {
                let why = match self.worklist.find(other.as_str()) {
                    None => "which is not in the run that it would join",
                    Some(it) if it.phase.is_given_up() || !it.is_wanted() => "which will not land",
                    Some(it) if it.packet.sweep && !sweep && !it.is_merged() => {
                        "which is a sweep, and so runs last"
                    }
                    Some(_) => return None,
                };
                Some(format!("`{id}` cannot come after `{other}`, {why}. See `dualloop status`."))
            })
        })
    }

    pub(super) fn added(&mut self, id: &str, packets: &[Packet]) {
        if self.refusal_to_add(packets).is_none() && self.requests.insert(id.into()) {
            self.worklist.append(packets, true);
            self.is_fed = true;
        }
    }

    pub(super) fn plan_extended(&mut self, packets: &[Packet]) {
        self.worklist.append(packets, false);
        self.plan.packets.extend_from_slice(packets);
    }

    /// The packets of the run's plan that `plan` no longer has. `ticked` are the ids of its list's
    /// finished items, which do not count.
    pub fn left_out_of(&self, plan: &Plan, ticked: &[String]) -> Vec<&Packet> {
        let planned = plan.packets.iter().map(|packet| packet.id.as_str());
        let kept: BTreeSet<_> = planned.chain(ticked.iter().map(String::as_str)).collect();
        self.plan.packets.iter().filter(|it| !kept.contains(it.id.as_str())).collect()
    }

    /// Finds the unmerged packets that `plan` rewords.
    ///
    /// While a session goes on, no packet leaves the plan. So any new item then takes the place of
    /// one that is gone, however unlike they are, and its worker takes the old work out.
    pub fn edits_in(&self, plan: &Plan, ticked: &[String], is_live: bool) -> Vec<TaskEdit> {
        let can_be_reworded = |it: &&PacketProgress| {
            it.is_wanted() && it.phase != Phase::Replaced && self.is_removable(it.number)
        };
        let own = |packet: &Packet| self.worklist.find_same_task(packet).filter(can_be_reworded);
        let mut gone: Vec<_> = self.left_out_of(plan, ticked).into_iter().filter_map(own).collect();
        let unknown = plan.packets.iter().filter(|it| self.worklist.find_same_task(it).is_none());
        if plan.list.is_none() || gone.len() * unknown.clone().count() > MAX_COMPARISONS {
            gone.clear();
        }
        let edit = |new: &Packet| {
            let old = match self.worklist.find(new.id.as_str()) {
                Some(same) => own(&same.packet).filter(|it| !it.is_added)?,
                None => gone.remove(most_alike(&gone, new, is_live)?),
            };
            Some(TaskEdit { packet: old.number, new: new.clone() })
        };
        unknown.filter_map(edit).collect()
    }

    pub(super) fn tasks_edited(&mut self, edits: &[TaskEdit]) {
        edits.iter().for_each(|edit| self.task_edited(edit));
        self.worklist.remap_ownership();
    }

    fn task_edited(&mut self, TaskEdit { packet, new }: &TaskEdit) {
        let old = Packet::clone(&self.worklist[*packet].packet);
        self.worklist.reword(*packet, new);
        for planned in self.plan.packets.iter_mut().filter(|it| it.id == old.id) {
            planned.clone_from(new);
        }
        if !self.worklist[*packet].attempts.is_empty() {
            let text = format!(
                "I have changed the task. Make your work do what it says now, and take out what \
                 it no longer asks for. It used to say:\n\n{}",
                fenced(without_instructions(&old))
            );
            self.reset_attempts(*packet);
            self.revise(*packet, &text);
        }
    }
}

fn most_alike(old: &[&PacketProgress], new: &Packet, takes_any: bool) -> Option<usize> {
    let likeness = |old: &&PacketProgress| match (old.packet.title(), new.title()) {
        // An editor may have saved the line while it was still being typed.
        (old, new) if new.starts_with(old) => 1.0,
        (old, new) => TextDiff::from_slices(&words(old), &words(new)).ratio(),
    };
    let best = old.iter().map(likeness).enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (takes_any || best.1 >= MIN_LIKENESS).then_some(best.0)
}

fn words(title: &str) -> Vec<&str> {
    title.split_whitespace().collect()
}
