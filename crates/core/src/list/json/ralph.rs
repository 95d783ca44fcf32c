//! Reads Ralph's `prd.json` and ralphy's `PRD.json`, where later tasks depend on earlier ones.

use std::collections::BTreeMap;

use super::entry::{JsonEntry, Name, TaskStatus, by_priority, rank};
use super::graph;
use super::node::JsonNode;
use crate::list::{List, ListFormat};
use crate::text::diagnostic::Problems;

pub(super) fn read(root: &JsonNode, problems: &Problems) -> Option<List> {
    let stories = ["userStories", "user_stories", "stories"].iter().find_map(|key| root.get(key));
    let tasks = stories.or(root.get("tasks")).unwrap_or(root).elements();
    let has = |key: &str| tasks.iter().any(|task| task.get(key).is_some());
    let (stages, flag) = if stories.is_some() || has("passes") {
        (by_priority(tasks, problems).into_iter().map(|story| vec![story]).collect(), "passes")
    } else if root.get("tasks").is_some()
        && !has("status")
        && (has("completed") || has("parallel_group") || !has("id"))
    {
        (by_group(tasks, problems), "completed")
    } else {
        return None;
    };

    let mut entries = Vec::new();
    let mut awaited: Vec<Name> = Vec::new();
    for stage in stages {
        let read =
            |task| Some(JsonEntry { needs: awaited.clone(), ..entry(task, flag, problems)? });
        let stage: Vec<JsonEntry> = stage.into_iter().filter_map(read).collect();
        // A stage that was finished out of order must not break the chain.
        if stage.iter().any(|entry| entry.state == TaskStatus::Open) {
            awaited = stage.iter().map(|entry| entry.name.clone()).collect();
        }
        entries.extend(stage);
    }
    let title = ["project", "name", "branchName"].iter().find_map(|key| root.text(key));
    let items = graph::items(entries, problems);
    Some(List { format: ListFormat::Ralph, title: title.map(Into::into), items })
}

/// Sorts tasks into stages by `parallel_group`. A task in no group runs alone, after the task above
/// it.
fn by_group<'a>(tasks: Vec<&'a JsonNode>, problems: &Problems) -> Vec<Vec<&'a JsonNode>> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    let mut latest = 0;
    for (position, task) in tasks.into_iter().enumerate() {
        let group = rank(task, "parallel_group", problems).map(|group| group as u64);
        let group = group.filter(|&group| group > 0);
        latest = group.unwrap_or(latest);
        stages.entry((latest, group.is_none().then_some(position))).or_default().push(task);
    }
    stages.into_values().collect()
}

fn entry(task: &JsonNode, flag: &str, problems: &Problems) -> Option<JsonEntry> {
    // `notes` is left out, since the agent changes it as it works.
    let mut entry = JsonEntry::read(task, &[("description", ""), ("steps", "")], problems)?;
    entry.criteria = [task.texts("acceptanceCriteria"), task.texts("acceptance_criteria")].concat();
    entry.tick.extend(task.set(flag, "true"));
    entry.state = match task.get(flag) {
        None => TaskStatus::of(task, problems),
        Some(node) => match node.scalar().unwrap_or_default().to_lowercase().as_str() {
            "true" | "1" => TaskStatus::Finished,
            "false" | "0" => TaskStatus::Open,
            _ => {
                problems.warn(node.span.clone(), || {
                    format!("this `{flag}` counts as false; write `true` if the task is finished")
                });
                TaskStatus::Open
            }
        },
    };
    Some(entry)
}
