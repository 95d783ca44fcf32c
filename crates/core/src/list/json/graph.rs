//! Resolves the links between entries into the items that each one waits for.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{JsonEntry, TaskStatus};
use crate::list::Item;
use crate::text::diagnostic::Problems;

/// The entries and their links, indexed by position.
struct Graph {
    entries: Vec<JsonEntry>,
    parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
    needs: Vec<Vec<usize>>,
}

/// Converts the open and finished entries that are not groups to items. Other unfinished entries
/// are left out with a warning.
pub(super) fn items(entries: Vec<JsonEntry>, problems: &Problems) -> Vec<Item> {
    let mut graph = Graph::new(distinct(entries, problems), problems);
    let waits: Vec<_> = (0..graph.entries.len()).map(|at| graph.waits(at)).collect();
    graph.propagate_postponement(&waits);
    graph.warn_of_omissions(problems);
    graph.share_group_ticks();

    let is_item = |entry: &JsonEntry| {
        !entry.is_group && matches!(entry.state, TaskStatus::Open | TaskStatus::Finished)
    };
    let ids: Vec<_> =
        graph.entries.iter().map(|entry| is_item(entry).then(|| entry.name.packet_id())).collect();
    let kept = graph.entries.into_iter().zip(waits).filter(|(entry, _)| is_item(entry));
    kept.map(|(entry, waits)| {
        entry.into_item(waits.into_iter().filter_map(|at| ids[at].clone()).collect())
    })
    .collect()
}

/// Drops entries with a repeated id. That is an error, unless both have the same status and it is
/// not open.
fn distinct(entries: Vec<JsonEntry>, problems: &Problems) -> Vec<JsonEntry> {
    let mut kept: Vec<JsonEntry> = Vec::new();
    let mut positions = BTreeMap::new();
    for entry in entries {
        let position = *positions.entry(entry.name.packet_id()).or_insert(kept.len());
        match kept.get(position) {
            None => kept.push(entry),
            Some(first) if first.state == entry.state && entry.state != TaskStatus::Open => {}
            Some(first) => problems.error(entry.name.span.clone(), || {
                let (id, line) = (entry.name.quoted(), problems.line_of(&first.name.span));
                format!("{id} already names the task on line {line}; give each task its own `id`")
            }),
        }
    }
    kept
}

impl Graph {
    fn new(entries: Vec<JsonEntry>, problems: &Problems) -> Self {
        let positions: BTreeMap<&str, usize> =
            entries.iter().enumerate().map(|(at, entry)| (entry.name.text.as_str(), at)).collect();
        let find = |name: &str| positions.get(name).copied();
        let parents: Vec<_> = entries.iter().map(|entry| find(entry.parent.as_ref()?)).collect();
        let mut children = vec![Vec::new(); entries.len()];
        let mut needs = vec![Vec::new(); entries.len()];
        for (at, entry) in entries.iter().enumerate() {
            if let Some(parent) = parents[at] {
                children[parent].push(at);
            }
            for need in &entry.needs {
                match find(&need.text) {
                    Some(found) => needs[at].push(found),
                    None if entry.state == TaskStatus::Open => {
                        problems.warn(need.span.clone(), || {
                            let (id, need) = (entry.name.quoted(), need.quoted());
                            format!(
                                "no task has the id {need}, so {id} does not wait for it; \
                             correct or remove this dependency"
                            )
                        })
                    }
                    None => {}
                }
            }
        }
        Self { entries, parents, children, needs }
    }

    /// An entry, its parent, and so on up.
    fn ancestry(&self, at: usize) -> BTreeSet<usize> {
        reachable([at], |at| self.parents[at])
    }

    /// The entries that this one waits for: its children, and what it or an ancestor needs, with
    /// each group replaced by its members.
    fn waits(&self, at: usize) -> BTreeSet<usize> {
        let ancestry = self.ancestry(at);
        // A parent may list its own children as needs. That must not make them wait for each other.
        let outside = |&holder: &usize| {
            self.needs[holder].iter().filter(move |&&need| !self.ancestry(need).contains(&holder))
        };
        let direct = ancestry.iter().flat_map(outside).chain(&self.children[at]).copied();
        let is_other = |other: &usize| !ancestry.contains(other);
        reachable(direct.filter(is_other), |other| {
            let JsonEntry { is_group, state, .. } = &self.entries[other];
            let stands_for_more = *is_group && *state == TaskStatus::Open;
            let members = self.children[other].iter().chain(&self.needs[other]).copied();
            members.filter(move |member| stands_for_more && is_other(member))
        })
    }

    fn propagate_postponement(&mut self, waits: &[BTreeSet<usize>]) {
        let mut held_by = vec![Vec::new(); waits.len()];
        for (at, waits) in waits.iter().enumerate().filter(|(at, _)| !self.entries[*at].is_group) {
            waits.iter().for_each(|&awaited| held_by[awaited].push(at));
        }
        let is_postponed = |at: &usize| matches!(self.entries[*at].state, TaskStatus::Postponed(_));
        let mut causes: Vec<usize> = (0..waits.len()).filter(is_postponed).collect();
        while let Some(cause) = causes.pop() {
            let name = self.entries[cause].name.quoted();
            let children = self.children[cause].iter().map(|&at| (at, "is part of"));
            for (at, link) in children.chain(held_by[cause].iter().map(|&at| (at, "waits for"))) {
                if self.entries[at].state == TaskStatus::Open {
                    self.entries[at].state = TaskStatus::Postponed(format!("{link} {name}"));
                    causes.push(at);
                }
            }
        }
    }

    /// Gives each group's tick to its members, so that it is ticked with the last of them. A group
    /// with a postponed member is not ticked.
    fn share_group_ticks(&mut self) {
        for group in 0..self.entries.len() {
            let members = reachable(self.children[group].clone(), |at| self.children[at].clone());
            let is_postponed =
                |&at: &usize| matches!(self.entries[at].state, TaskStatus::Postponed(_));
            if self.entries[group].is_group && !members.iter().any(is_postponed) {
                let tick = std::mem::take(&mut self.entries[group].tick);
                members.iter().for_each(|&at| self.entries[at].tick.extend_from_slice(&tick));
            }
        }
    }

    fn warn_of_omissions(&self, problems: &Problems) {
        for (at, entry) in self.entries.iter().enumerate() {
            let is_unfinished = |&child: &usize| self.entries[child].state != TaskStatus::Finished;
            let (reason, help) = match &entry.state {
                TaskStatus::Postponed(reason) | TaskStatus::Dropped(reason) => {
                    (reason.as_str(), "change that in the list to have it done")
                }
                TaskStatus::Open
                    if entry.is_group && !self.children[at].iter().any(is_unfinished) =>
                {
                    ("only groups tasks, and has no open one", "close it, or add what remains")
                }
                TaskStatus::Open | TaskStatus::Finished => continue,
            };
            problems.warn(entry.name.span.clone(), || {
                format!("{} is left out, as it {reason}; {help}", entry.name.quoted())
            });
        }
    }
}

/// Everything that `next` leads to from `start`, once each, even if there are cycles.
fn reachable<Next: IntoIterator<Item = usize>>(
    start: impl IntoIterator<Item = usize>,
    next: impl Fn(usize) -> Next,
) -> BTreeSet<usize> {
    let mut pending: Vec<usize> = start.into_iter().collect();
    let mut seen = BTreeSet::new();
    while let Some(at) = pending.pop() {
        if seen.insert(at) {
            pending.extend(next(at));
        }
    }
    seen
}
