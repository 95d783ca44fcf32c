//! Reads Task Master's `tasks.json`, in which tags contain tasks, and tasks contain subtasks.

use super::entry::{JsonEntry, Name, TaskStatus, names};
use super::graph;
use super::node::JsonNode;
use crate::list::{List, ListFormat};
use crate::text::diagnostic::Problems;
use crate::text::{count, list_some};

const MASTER: &str = "master";
const PROSE: [(&str, &str); 3] =
    [("description", ""), ("details", ""), ("testStrategy", "How to test it: ")];

struct Tag {
    name: Name,
    entries: Vec<JsonEntry>,
}

impl Tag {
    fn open(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.state == TaskStatus::Open && !entry.is_group)
            .count()
    }
}

pub(super) fn read(root: &JsonNode, problems: &Problems) -> Option<List> {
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
    let read_tag = |&(name, node): &(&str, &JsonNode)| {
        // Each tag numbers its tasks from 1, so a prefix keeps the tags' packet ids apart.
        let is_main = name == MASTER || holders.len() == 1;
        let prefix = if is_main { String::new() } else { format!("{name}-") };
        Tag {
            name: Name { text: name.to_owned(), span: node.span.clone() },
            entries: entries(node, &prefix, problems),
        }
    };
    let entries = choose(holders.iter().map(read_tag).collect(), problems);
    Some(List {
        format: ListFormat::TaskMaster,
        title: None,
        items: graph::items(entries, problems),
    })
}

/// Picks one tag with open work, and returns its entries with those of all tags that have none.
fn choose(tags: Vec<Tag>, problems: &Problems) -> Vec<JsonEntry> {
    const HELP: &str = "move the tasks that you want into `master`";
    let has_master = tags.iter().any(|tag| tag.name.text == MASTER && !tag.entries.is_empty());
    let (mut open, mut taken): (Vec<_>, Vec<_>) = tags.into_iter().partition(|tag| tag.open() > 0);
    let master = open.iter().position(|tag| tag.name.text == MASTER);
    match master.or((open.len() == 1).then_some(0)) {
        Some(chosen) => taken.push(open.remove(chosen)),
        None if has_master || open.is_empty() => {}
        None => problems.error(open[0].name.span.clone(), || {
            let names = list_some(open.iter().map(|tag| tag.name.quoted()), 5);
            format!("several tags have open tasks: {names}; {HELP}")
        }),
    }
    for tag in open {
        problems.warn(tag.name.span.clone(), || {
            let (name, tasks) = (tag.name.quoted(), count(tag.open(), "open task"));
            format!("the tag {name} is left out, with {tasks}; {HELP}")
        });
    }
    taken.into_iter().flat_map(|tag| tag.entries).collect()
}

/// The entries of a tag, with its prefix on every id.
fn entries(tag: &JsonNode, prefix: &str, problems: &Problems) -> Vec<JsonEntry> {
    let mut entries = Vec::new();
    for task in tag.list("tasks") {
        if let Some(entry) = entry(task, problems) {
            add_with_subtasks(entry, task, &mut entries, problems);
        }
    }
    for entry in &mut entries {
        let names = entry.needs.iter_mut().chain([&mut entry.name]).map(|name| &mut name.text);
        names.chain(&mut entry.parent).for_each(|name| name.insert_str(0, prefix));
    }
    entries
}

/// Adds a task and then its subtasks, at any depth.
fn add_with_subtasks(
    mut parent: JsonEntry,
    task: &JsonNode,
    entries: &mut Vec<JsonEntry>,
    problems: &Problems,
) {
    let subtasks = task.list("subtasks").into_iter();
    let mut children: Vec<_> =
        subtasks.filter_map(|node| Some((entry(node, problems)?, node))).collect();
    let (name, stem) = (parent.name.quoted(), format!("{}.", parent.name.text));
    let in_full = |id: &str| format!("{stem}{}", id.strip_prefix(&stem).unwrap_or(id));
    let siblings: Vec<_> = children.iter().map(|(child, _)| in_full(&child.name.text)).collect();
    for (child, _) in &mut children {
        child.name.text = in_full(&child.name.text);
        for need in &mut child.needs {
            // A bare number refers to a sibling if there is one, and otherwise to a top-level task.
            let sibling = in_full(&need.text);
            if siblings.contains(&sibling) {
                need.text = sibling;
            }
        }
        child.parent = Some(parent.name.text.clone());
        child.task += &format!("\n\nDo only this step of the larger task: {}", parent.task);
        let reason = match &parent.state {
            TaskStatus::Finished => "is done",
            TaskStatus::Dropped(reason) => reason,
            TaskStatus::Open | TaskStatus::Postponed(_) => continue,
        };
        if child.state == TaskStatus::Open {
            child.state = TaskStatus::Dropped(format!("is part of {name}, which {reason}"));
        }
    }
    parent.is_group = !children.is_empty();
    entries.push(parent);
    for (child, node) in children {
        add_with_subtasks(child, node, entries, problems);
    }
}

fn entry(task: &JsonNode, problems: &Problems) -> Option<JsonEntry> {
    Some(JsonEntry {
        state: TaskStatus::of(task, problems),
        criteria: task.texts("acceptanceCriteria"),
        needs: names(task, "dependencies", problems),
        tick: task.set("status", "\"done\"").into_iter().collect(),
        ..JsonEntry::read(task, &PROSE, problems)?
    })
}
