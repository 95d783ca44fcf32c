//! Ralph's `prd.json` and ralphy's `PRD.json`, where later tasks assume the earlier ones.

use std::collections::BTreeMap;

use super::entry::{Entry, Name, State, by_priority, rank};
use super::graph;
use super::node::Node;
use crate::list::{Format, List};
use crate::text::diagnostic::Problems;

pub(super) fn read(root: &Node, problems: &Problems) -> Option<List> {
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
        let read = |task| Some(Entry { needs: awaited.clone(), ..entry(task, flag, problems)? });
        let stage: Vec<Entry> = stage.into_iter().filter_map(read).collect();
        // A stage that was finished out of turn must not break the chain.
        if stage.iter().any(|entry| entry.state == State::Open) {
            awaited = stage.iter().map(|entry| entry.name.clone()).collect();
        }
        entries.extend(stage);
    }
    let title = ["project", "name", "branchName"].iter().find_map(|key| root.text(key));
    let items = graph::items(entries, problems);
    Some(List { format: Format::Ralph, title: title.map(Into::into), items })
}

/// Groups go by their number. A task in none runs alone, after the task that it is written below.
fn by_group<'a>(tasks: Vec<&'a Node>, problems: &Problems) -> Vec<Vec<&'a Node>> {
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

fn entry(task: &Node, flag: &str, problems: &Problems) -> Option<Entry> {
    // `notes` is the agent's own diary, which changes as it works.
    let mut entry = Entry::read(task, &[("description", ""), ("steps", "")], problems)?;
    entry.criteria = [task.texts("acceptanceCriteria"), task.texts("acceptance_criteria")].concat();
    entry.tick.extend(task.set(flag, "true"));
    entry.state = match task.get(flag) {
        None => State::of(task, problems),
        Some(node) => match node.scalar().unwrap_or_default().to_lowercase().as_str() {
            "true" | "1" => State::Finished,
            "false" | "0" => State::Open,
            _ => {
                problems.warn(node.span.clone(), || {
                    format!("this `{flag}` counts as false; write `true` if the task is finished")
                });
                State::Open
            }
        },
    };
    Some(entry)
}
