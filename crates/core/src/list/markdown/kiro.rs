//! Reads Kiro's `tasks.md`. A task's number gives its level, and a task with children is usually
//! just their heading.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::order::Stages;
use super::outline::{BoxEntry, Outline};
use super::{item, resolve_duplicate_ids, warn_left_out};
use crate::list::Item;
use crate::text::diagnostic::Problems;
use crate::text::pattern;

const NUMBER: &str = r"[0-9]{1,4}(?:\.[0-9]{1,4}[a-z]?){0,4}";

static TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(?<bold>\**)(?<id>{NUMBER})(?<dot>\.?)\** (?<parallel>\(P\) )?(?<title>.+)"
    ))
});

struct Task<'a> {
    entry: &'a BoxEntry,
    item: Item,
    is_parallel: bool,
}

pub(super) fn read(outline: &Outline, problems: &Problems) -> Option<Vec<Item>> {
    let groups = outline.tasks(|entry| numbered(entry).is_some());
    if !is_kiro(&groups) {
        return None;
    }
    let mut tasks = Vec::new();
    for (entry, steps) in groups {
        let Some(found) = numbered(entry) else {
            let why = "this box has no number such as `2.1`, so it is left out; add one to make it a task";
            warn_left_out([entry].into_iter().chain(steps), why, problems);
            continue;
        };
        let title = &found["title"];
        let title = if found["bold"].is_empty() { title } else { title.trim_end_matches('*') };
        let item = item(&found["id"], title, Some(entry), &steps);
        let is_parallel = found.name("parallel").is_some() || title.ends_with("(P)");
        tasks.push(Task { entry, item, is_parallel });
    }
    let known: BTreeSet<String> = tasks.iter().map(|task| task.item.id.clone()).collect();
    let mut tasks = without_parents(tasks, problems);
    tasks.retain(|task| !skip_checkpoint(task, problems));
    add_named_dependencies(&mut tasks, &known, problems);
    order(&mut tasks, &waves(outline, problems));
    let mut items: Vec<Item> = tasks.into_iter().map(|task| task.item).collect();
    resolve_duplicate_ids(&mut items, problems);
    Some(items)
}

/// Matches a box that starts with a task number. `3.` and `3.1` are numbers, but `3 more tests` has
/// none.
fn numbered(entry: &BoxEntry) -> Option<regex::Captures<'_>> {
    TASK.captures(&entry.text).filter(|found| found["id"].contains('.') || &found["dot"] == ".")
}

/// Whether the list is Kiro's. A plain list may have numbers too, starting at 1 under each heading.
fn is_kiro(groups: &[(&BoxEntry, Vec<&BoxEntry>)]) -> bool {
    let numbers: Vec<String> =
        groups.iter().filter_map(|(own, _)| Some(numbered(own)?["id"].to_owned())).collect();
    let mut details = groups.iter().flat_map(|(own, _)| &own.details);
    let cites_requirements = details.any(|detail| detail.contains("_Requirements"));
    let distinct: BTreeSet<&str> = numbers.iter().map(String::as_str).collect();
    let in_sequence = distinct.iter().filter(|number| is_in_sequence(number, &distinct)).count();
    !numbers.is_empty()
        && (cites_requirements
            || (distinct.len() == numbers.len() && in_sequence * 2 > groups.len()))
}

/// Whether the number fits the sequence of the others. A version, as in `3.12 support`, does not.
fn is_in_sequence(number: &str, all: &BTreeSet<&str>) -> bool {
    let Some((parent, _)) = number.rsplit_once('.') else { return true };
    let has_child = |child: u8| all.contains(format!("{parent}.{child}").as_str());
    let counts_from_one = has_child(1) && (has_child(2) || all.contains("1.1"));
    !number.ends_with(".0") && (all.contains(parent) || counts_from_one)
}

fn is_within(id: &str, parent: &str) -> bool {
    id.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'))
}

/// Removes parent tasks. Children inherit their parent's text, and those that are not optional tick
/// it together. A parent with details and only optional children is work itself, and stays.
fn without_parents<'a>(mut tasks: Vec<Task<'a>>, problems: &Problems) -> Vec<Task<'a>> {
    let mut leaves: Vec<Task> = Vec::new();
    while let Some(task) = tasks.pop() {
        let is_child = |leaf: &&mut Task| is_within(&leaf.item.id, &task.item.id);
        let mut children: Vec<_> = leaves.iter_mut().rev().take_while(is_child).collect();
        if children.is_empty() {
            leaves.push(task);
            continue;
        }
        let is_work =
            !task.entry.details.is_empty() && children.iter().all(|child| child.entry.is_optional);
        let is_required = |child: &Task| !child.item.is_finished && !child.entry.is_optional;
        let has_required = children.iter().any(|child| is_required(child));
        for child in &mut children {
            child.item.task += &format!("\n\nPart of: {}", task.item.task);
            if !is_work && !child.item.is_finished && (is_required(child) || !has_required) {
                child.item.tick.extend_from_slice(&task.item.tick);
            }
        }
        if is_work {
            leaves.push(task);
        } else if !task.item.is_finished && children.iter().all(|child| child.item.is_finished) {
            problems.warn(task.entry.line.clone(), || {
                "all the parts of this task are done, so it is left out; tick it, or add a part"
                    .into()
            });
        }
    }
    leaves.reverse();
    leaves
}

/// Whether the task is a checkpoint that asks for more than passing tests, which only a person can
/// tick.
fn skip_checkpoint(task: &Task, problems: &Problems) -> bool {
    static CHECKPOINT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(final )?checkpoint( [0-9]+)?( ?[:–—]| -|\n|$)"));
    let is_checkpoint = CHECKPOINT.is_match(&task.item.task) && !task.item.is_checkpoint();
    if is_checkpoint {
        let why = "a checkpoint changes no file, so it is left out; tick it when you are satisfied";
        warn_left_out([task.entry], why, problems);
    }
    is_checkpoint
}

/// Adds dependencies written as `_Depends: 1.2, 3_`, where a parent stands for its children. A
/// child also waits for a parent that is work itself.
fn add_named_dependencies(tasks: &mut [Task], known: &BTreeSet<String>, problems: &Problems) {
    static CLAUSE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)[_*]Depends(?: on)?[_*]*:[_*]*[0-9a-z., ]*"));
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(NUMBER));
    let ids: Vec<String> = tasks.iter().map(|task| task.item.id.clone()).collect();
    for Task { entry, item, .. } in tasks.iter_mut().filter(|task| !task.item.is_finished) {
        item.after.extend(ids.iter().filter(|id| is_within(&item.id, id)).cloned());
        let clauses = CLAUSE.find_iter(&item.task);
        for wanted in clauses.flat_map(|clause| ID.find_iter(clause.as_str())) {
            let wanted = wanted.as_str();
            if !known.contains(wanted) {
                problems.warn(entry.line.clone(), || {
                    format!("the list has no `{wanted}` to wait for; correct the number")
                });
            }
            let is_meant =
                |id: &&String| **id != item.id && (*id == wanted || is_within(id, wanted));
            item.after.extend(ids.iter().filter(is_meant).cloned());
        }
    }
}

/// The number of the wave of each task that is in one.
fn waves(outline: &Outline, problems: &Problems) -> BTreeMap<String, u64> {
    let Some((line, code)) = outline.code.iter().find(|(_, code)| code.contains("\"waves\""))
    else {
        return BTreeMap::new();
    };
    let read = |graph: Value| {
        let mut numbers = BTreeMap::new();
        for (wave, position) in graph["waves"].as_array()?.iter().zip(0..) {
            let number = wave["id"].as_u64().or(wave["wave"].as_u64()).unwrap_or(position);
            for id in wave["tasks"].as_array().or(wave.as_array())? {
                numbers.insert(id.as_str().map_or_else(|| id.to_string(), str::to_owned), number);
            }
        }
        Some(numbers)
    };
    serde_json::from_str(code).ok().and_then(read).unwrap_or_else(|| {
        problems.warn(line.clone(), || {
            "these waves cannot be read, so the tasks run in order; write JSON such as \
             `{\"waves\": [{\"id\": 0, \"tasks\": [\"1.1\"]}]}`"
                .into()
        });
        BTreeMap::new()
    })
}

/// Orders the tasks by wave. Nothing waits for an optional task, and a task in no wave follows the
/// one before it.
fn order(tasks: &mut [Task], waves: &BTreeMap<String, u64>) {
    let mut wave = 0;
    let mut stage_of = |task: &Task| {
        let mut ids =
            std::iter::successors(Some(&*task.item.id), |id| Some(id.rsplit_once('.')?.0));
        let named = ids.find_map(|id| waves.get(id).copied());
        wave = named.unwrap_or(wave);
        (wave, named.is_none())
    };
    let mut staged: Vec<_> = tasks.iter_mut().map(|task| (stage_of(task), task)).collect();
    staged.sort_by_key(|(stage, _)| *stage);

    let mut stages = Stages::default();
    for stage in staged.chunk_by_mut(|(a, _), (b, _)| a == b) {
        for ((_, is_unnamed), task) in stage {
            let is_parallel = !*is_unnamed || task.is_parallel;
            if task.entry.is_optional {
                stages.add_optional(&mut task.item, is_parallel);
            } else {
                stages.add(&mut task.item, is_parallel);
            }
        }
        stages.end_stage();
    }
}
