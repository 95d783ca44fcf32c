//! Following the links between entries to the items that each one really waits for.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, State};
use crate::list::Item;
use crate::text::diagnostic::Problems;

/// Entries are known by their position.
struct Graph {
    entries: Vec<Entry>,
    parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
    needs: Vec<Vec<usize>>,
}

/// The entries that are work, open or finished. Whatever else is unfinished gets a warning.
pub(super) fn items(entries: Vec<Entry>, problems: &Problems) -> Vec<Item> {
    let mut graph = Graph::new(distinct(entries, problems), problems);
    let waits: Vec<_> = (0..graph.entries.len()).map(|at| graph.waits(at)).collect();
    graph.spread_postponement(&waits);
    graph.explain_omissions(problems);
    graph.share_group_ticks();

    let is_item =
        |entry: &Entry| !entry.is_group && matches!(entry.state, State::Open | State::Finished);
    let ids: Vec<_> =
        graph.entries.iter().map(|entry| is_item(entry).then(|| entry.name.packet_id())).collect();
    let kept = graph.entries.into_iter().zip(waits).filter(|(entry, _)| is_item(entry));
    kept.map(|(entry, waits)| {
        entry.into_item(waits.into_iter().filter_map(|at| ids[at].clone()).collect())
    })
    .collect()
}

/// A repeated id does no harm among tasks that are over.
fn distinct(entries: Vec<Entry>, problems: &Problems) -> Vec<Entry> {
    let mut kept: Vec<Entry> = Vec::new();
    let mut positions = BTreeMap::new();
    for entry in entries {
        let position = *positions.entry(entry.name.packet_id()).or_insert(kept.len());
        match kept.get(position) {
            None => kept.push(entry),
            Some(first) if first.state == entry.state && entry.state != State::Open => {}
            Some(first) => problems.error(entry.name.span.clone(), || {
                let (id, line) = (entry.name.quoted(), problems.line_of(&first.name.span));
                format!("{id} already names the task on line {line}; give each task its own `id`")
            }),
        }
    }
    kept
}

impl Graph {
    fn new(entries: Vec<Entry>, problems: &Problems) -> Self {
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
                    None if entry.state == State::Open => problems.warn(need.span.clone(), || {
                        let (id, need) = (entry.name.quoted(), need.quoted());
                        format!(
                            "no task has the id {need}, so {id} does not wait for it; \
                             correct or remove this dependency"
                        )
                    }),
                    None => {}
                }
            }
        }
        Self { entries, parents, children, needs }
    }

    /// An entry, its parent, and so on up.
    fn lineage(&self, at: usize) -> BTreeSet<usize> {
        reach([at], |at| self.parents[at])
    }

    /// Its children, and what it or an ancestor needs, with each group replaced by its members.
    fn waits(&self, at: usize) -> BTreeSet<usize> {
        let lineage = self.lineage(at);
        // A parent may list its own children as needs, which must not make them wait for each other.
        let outside = |&holder: &usize| {
            self.needs[holder].iter().filter(move |&&need| !self.lineage(need).contains(&holder))
        };
        let direct = lineage.iter().flat_map(outside).chain(&self.children[at]).copied();
        let is_other = |other: &usize| !lineage.contains(other);
        reach(direct.filter(is_other), |other| {
            let Entry { is_group, state, .. } = &self.entries[other];
            let stands_for_more = *is_group && *state == State::Open;
            let members = self.children[other].iter().chain(&self.needs[other]).copied();
            members.filter(move |member| stands_for_more && is_other(member))
        })
    }

    fn spread_postponement(&mut self, waits: &[BTreeSet<usize>]) {
        let mut held_by = vec![Vec::new(); waits.len()];
        for (at, waits) in waits.iter().enumerate().filter(|(at, _)| !self.entries[*at].is_group) {
            waits.iter().for_each(|&awaited| held_by[awaited].push(at));
        }
        let is_postponed = |at: &usize| matches!(self.entries[*at].state, State::Postponed(_));
        let mut causes: Vec<usize> = (0..waits.len()).filter(is_postponed).collect();
        while let Some(cause) = causes.pop() {
            let name = self.entries[cause].name.quoted();
            let children = self.children[cause].iter().map(|&at| (at, "is part of"));
            for (at, link) in children.chain(held_by[cause].iter().map(|&at| (at, "waits for"))) {
                if self.entries[at].state == State::Open {
                    self.entries[at].state = State::Postponed(format!("{link} {name}"));
                    causes.push(at);
                }
            }
        }
    }

    /// A group is ticked with the last of its members, unless one of them is put off.
    fn share_group_ticks(&mut self) {
        for group in 0..self.entries.len() {
            let members = reach(self.children[group].clone(), |at| self.children[at].clone());
            let is_postponed = |&at: &usize| matches!(self.entries[at].state, State::Postponed(_));
            if self.entries[group].is_group && !members.iter().any(is_postponed) {
                let tick = std::mem::take(&mut self.entries[group].tick);
                members.iter().for_each(|&at| self.entries[at].tick.extend_from_slice(&tick));
            }
        }
    }

    fn explain_omissions(&self, problems: &Problems) {
        for (at, entry) in self.entries.iter().enumerate() {
            let is_unfinished = |&child: &usize| self.entries[child].state != State::Finished;
            let (reason, help) = match &entry.state {
                State::Postponed(reason) | State::Dropped(reason) => {
                    (reason.as_str(), "change that in the list to have it done")
                }
                State::Open if entry.is_group && !self.children[at].iter().any(is_unfinished) => {
                    ("only groups tasks, and has no open one", "close it, or add what remains")
                }
                State::Open | State::Finished => continue,
            };
            problems.warn(entry.name.span.clone(), || {
                format!("{} is left out, as it {reason}; {help}", entry.name.quoted())
            });
        }
    }
}

/// Everything that `next` leads to from `start`, once each, even if it leads in a circle.
fn reach<Next: IntoIterator<Item = usize>>(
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
