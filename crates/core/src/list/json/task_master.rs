//! Task Master's `tasks.json`: tags that hold tasks that hold subtasks.

use super::entry::{Entry, Name, State, names};
use super::graph;
use super::node::Node;
use crate::list::{Format, List};
use crate::text::diagnostic::Problems;
use crate::text::{count, list_some};

const MASTER: &str = "master";
const PROSE: [(&str, &str); 3] =
    [("description", ""), ("details", ""), ("testStrategy", "How to test it: ")];

struct Tag {
    name: Name,
    entries: Vec<Entry>,
}

impl Tag {
    fn open(&self) -> usize {
        self.entries.iter().filter(|entry| entry.state == State::Open && !entry.is_group).count()
    }
}

pub(super) fn read(root: &Node, problems: &Problems) -> Option<List> {
    let tagged = root.fields()?.iter().map(|(name, node)| (name.as_str(), node));
    // Old files have their tasks at the top.
    let top = if root.get(MASTER).is_some() { "untagged" } else { MASTER };
    let holders: Vec<_> = [(top, root)]
        .into_iter()
        .chain(tagged)
        .filter(|(_, node)| node.get("tasks").is_some_and(|tasks| tasks.scalar().is_none()))
        .collect();
    if holders.is_empty() {
        return None;
    }
    let read_tag = |&(name, node): &(&str, &Node)| {
        // Each tag counts from 1, and a packet of one must never be taken for a packet of another.
        let is_main = name == MASTER || holders.len() == 1;
        let prefix = if is_main { String::new() } else { format!("{name}-") };
        Tag {
            name: Name { text: name.to_owned(), span: node.span.clone() },
            entries: entries(node, &prefix, problems),
        }
    };
    let entries = choose(holders.iter().map(read_tag).collect(), problems);
    Some(List { format: Format::TaskMaster, title: None, items: graph::items(entries, problems) })
}

/// The entries of one tag with open work, and of all that have none.
fn choose(tags: Vec<Tag>, problems: &Problems) -> Vec<Entry> {
    const WAY_OUT: &str = "move the tasks that you want into `master`";
    let has_master = tags.iter().any(|tag| tag.name.text == MASTER && !tag.entries.is_empty());
    let (mut open, mut taken): (Vec<_>, Vec<_>) = tags.into_iter().partition(|tag| tag.open() > 0);
    let master = open.iter().position(|tag| tag.name.text == MASTER);
    match master.or((open.len() == 1).then_some(0)) {
        Some(chosen) => taken.push(open.remove(chosen)),
        None if has_master || open.is_empty() => {}
        None => problems.error(open[0].name.span.clone(), || {
            let names = list_some(open.iter().map(|tag| tag.name.quoted()), 5);
            format!("several tags have open tasks: {names}; {WAY_OUT}")
        }),
    }
    for tag in open {
        problems.warn(tag.name.span.clone(), || {
            let (name, tasks) = (tag.name.quoted(), count(tag.open(), "open task"));
            format!("the tag {name} is left out, with {tasks}; {WAY_OUT}")
        });
    }
    taken.into_iter().flat_map(|tag| tag.entries).collect()
}

/// The entries of a tag, with its prefix on every id.
fn entries(tag: &Node, prefix: &str, problems: &Problems) -> Vec<Entry> {
    let mut entries = Vec::new();
    for task in tag.list("tasks") {
        if let Some(entry) = entry(task, problems) {
            add_family(entry, task, &mut entries, problems);
        }
    }
    for entry in &mut entries {
        let names = entry.needs.iter_mut().chain([&mut entry.name]).map(|name| &mut name.text);
        names.chain(&mut entry.parent).for_each(|name| name.insert_str(0, prefix));
    }
    entries
}

/// Adds a task and then its subtasks, at any depth.
fn add_family(mut parent: Entry, task: &Node, entries: &mut Vec<Entry>, problems: &Problems) {
    let subtasks = task.list("subtasks").into_iter();
    let mut children: Vec<_> =
        subtasks.filter_map(|node| Some((entry(node, problems)?, node))).collect();
    let (name, stem) = (parent.name.quoted(), format!("{}.", parent.name.text));
    let in_full = |id: &str| format!("{stem}{}", id.strip_prefix(&stem).unwrap_or(id));
    let siblings: Vec<_> = children.iter().map(|(child, _)| in_full(&child.name.text)).collect();
    for (child, _) in &mut children {
        child.name.text = in_full(&child.name.text);
        for need in &mut child.needs {
            // A bare number that is no sibling's is a task's.
            let sibling = in_full(&need.text);
            if siblings.contains(&sibling) {
                need.text = sibling;
            }
        }
        child.parent = Some(parent.name.text.clone());
        child.task += &format!("\n\nDo only this step of the larger task: {}", parent.task);
        let reason = match &parent.state {
            State::Finished => "is done",
            State::Dropped(reason) => reason,
            State::Open | State::Postponed(_) => continue,
        };
        if child.state == State::Open {
            child.state = State::Dropped(format!("is part of {name}, which {reason}"));
        }
    }
    parent.is_group = !children.is_empty();
    entries.push(parent);
    for (child, node) in children {
        add_family(child, node, entries, problems);
    }
}

fn entry(task: &Node, problems: &Problems) -> Option<Entry> {
    Some(Entry {
        state: State::of(task, problems),
        criteria: task.texts("acceptanceCriteria"),
        needs: names(task, "dependencies", problems),
        tick: task.set("status", "\"done\"").into_iter().collect(),
        ..Entry::read(task, &PROSE, problems)?
    })
}
