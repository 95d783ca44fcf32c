//! Reads spec-kit's `tasks.md`. Tasks run in order, except for consecutive `[P]` tasks and the
//! phases of different stories. `[P]` only lifts that order: packets that share files still take
//! turns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::line::lines;
use super::order::Stages;
use super::outline::{BoxEntry, Heading, Outline};
use super::{item, resolve_duplicate_ids, warn_left_out};
use crate::list::Item;
use crate::text::diagnostic::Problems;
use crate::text::pattern;

const ID: &str = r"T-?[0-9]{2,4}[a-zA-Z]?(?:\.[0-9]{1,3})?";

static TASK: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r"[ *]*\[[\w ,-]{1,16}\]";
    pattern(&format!(r"^[*`\[]*(?<id>{ID})\b[*`\]:.]*(?<tags>(?:{tag})*)(?:\*+:? )?(?<title>.*)"))
});

struct Task<'a> {
    entry: &'a BoxEntry,
    item: Item,
    tags: &'a str,
}

pub(super) fn read(outline: &Outline, problems: &Problems) -> Option<Vec<Item>> {
    let groups = outline.tasks(|entry| TASK.is_match(&entry.text));
    let numbered = groups.iter().filter(|(own, _)| TASK.is_match(&own.text)).count();
    // One such id may be a coincidence.
    if numbered < 3 && numbered * 2 <= groups.len() {
        return None;
    }
    let mut tasks = Vec::new();
    for (entry, steps) in groups {
        let Some(found) = TASK.captures(&entry.text) else {
            let why =
                "this box has no id such as `T001`, so it is left out; add one to make it a task";
            warn_left_out([entry].into_iter().chain(steps), why, problems);
            continue;
        };
        let title = Some(found["title"].trim()).filter(|title| !title.is_empty());
        let item = item(&found["id"], title.unwrap_or(&entry.text), Some(entry), &steps);
        tasks.push(Task { entry, item, tags: found.name("tags").map_or("", |tags| tags.as_str()) });
    }
    warn_of_tasks_without_a_box(&tasks, problems);
    add_named_dependencies(&mut tasks, problems);
    let mut tasks = join_tests_to_their_code(tasks, outline);
    order_phases(&mut tasks, outline);
    let mut items: Vec<Item> = tasks.into_iter().map(|task| task.item).collect();
    resolve_duplicate_ids(&mut items, problems);
    Some(items)
}

/// Warns of bullets that have a task id but no box. If a box has the same id, the bullet is only a
/// note about that task.
fn warn_of_tasks_without_a_box(tasks: &[Task], problems: &Problems) {
    let known: BTreeSet<&str> = tasks.iter().map(|task| &*task.item.id).collect();
    for line in lines(problems.source()).filter(|line| line.is_bullet()) {
        let found = line.text.split_once(' ').and_then(|(_, text)| TASK.captures(text));
        if found.is_some_and(|found| !known.contains(&found["id"])) {
            problems.warn(line.span, || {
                "this task has no box, so it is left out; begin its line with `- [ ]`".into()
            });
        }
    }
}

/// Adds dependencies written as `(depends on T012, T014-T016)`.
fn add_named_dependencies(tasks: &mut [Task], problems: &Problems) {
    static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i:depends(?: on)?|blocked by):? ((?:{ID}|[, &+–-]|and)+)"))
    });
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("({ID})(?: ?[–-] ?({ID}))?")));
    let ids: Vec<String> = tasks.iter().map(|task| task.item.id.clone()).collect();
    for Task { entry, item, .. } in tasks.iter_mut().filter(|task| !task.item.is_finished) {
        let clauses = CLAUSE.find_iter(&item.task);
        for range in clauses.flat_map(|clause| RANGE.captures_iter(clause.as_str())) {
            let place = |wanted: &str| ids.iter().position(|id| id == wanted);
            let last = range.get(2).map_or(&range[1], |last| last.as_str());
            match place(&range[1]).zip(place(last)).and_then(|(a, b)| ids.get(a..=b)) {
                Some(named) => {
                    item.after.extend(named.iter().filter(|id| **id != item.id).cloned())
                }
                None => problems.warn(entry.line.clone(), || {
                    format!("the list has no `{}` to wait for; correct the id", &range[0])
                }),
            }
        }
    }
}

/// Makes tests that are meant to fail at first a part of the last task of the next section. They
/// could not land before that, since they would fail the project's checks.
fn join_tests_to_their_code<'a>(tasks: Vec<Task<'a>>, outline: &Outline) -> Vec<Task<'a>> {
    static TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\btests\b"));
    static FIRST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(fail|first|tdd)\b"));
    let is_first = |task: &Task| {
        let heading = task.entry.heading.and_then(|at| outline.headings.get(at));
        heading.is_some_and(|it| {
            TESTS.is_match(&it.text)
                && it.prose.iter().chain([&it.text]).any(|line| FIRST.is_match(line))
        })
    };
    let (mut kept, mut tests): (Vec<Task>, Vec<Task>) = (Vec::new(), Vec::new());
    let (mut tasks, mut moved) = (tasks.into_iter().peekable(), BTreeMap::new());
    while let Some(mut task) = tasks.next() {
        let ends_section = tasks.peek().is_none_or(|next| next.entry.heading != task.entry.heading);
        if is_first(&task) {
            tests.push(task);
            continue;
        }
        if ends_section && task.item.is_finished {
            kept.append(&mut tests);
        }
        let joined: Vec<_> = tests.extract_if(.., |_| ends_section).map(|it| it.item).collect();
        for test in &joined {
            task.item.task +=
                &format!("\n\nWith it, do {}, whose tests must pass: {}", test.id, test.task);
            task.item.tick.extend_from_slice(&test.tick);
            task.item.criteria.extend_from_slice(&test.criteria);
        }
        kept.push(task);
        for other in kept.iter_mut() {
            other.item.after.retain(|id| joined.iter().all(|test| test.id != *id));
        }
        moved.extend(
            joined.into_iter().map(|test| (test.id, kept.last().map(|it| it.item.id.clone()))),
        );
    }
    kept.append(&mut tests);
    // What comes later and waits for such a test now waits for the task that it is part of.
    for id in kept.iter_mut().flat_map(|task| &mut task.item.after) {
        if let Some(Some(host)) = moved.get(id) {
            id.clone_from(host);
        }
    }
    kept
}

fn order_phases(tasks: &mut [Task], outline: &Outline) {
    static STORY: LazyLock<Regex> = LazyLock::new(|| pattern("US-?[0-9]+"));
    let is_phase = |heading: &Heading| heading.level <= 2 || heading.text.starts_with("Phase");
    let phase_of = |task: &Task| outline.section(task.entry, is_phase);

    let mut foundation: Vec<String> = Vec::new();
    let mut story_ends: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for phase in tasks.chunk_by_mut(|a, b| phase_of(a) == phase_of(b)) {
        let stories: BTreeSet<Option<&str>> =
            phase.iter().map(|task| STORY.find(task.tags).map(|story| story.as_str())).collect();
        if let [Some(story)] = Vec::from_iter(stories)[..] {
            let start = story_ends.remove(story).unwrap_or_else(|| foundation.clone());
            story_ends.insert(story, order_phase(phase, start));
        } else {
            let ends: BTreeSet<_> =
                std::mem::take(&mut story_ends).into_values().flatten().collect();
            let start = if ends.is_empty() { foundation } else { Vec::from_iter(ends) };
            foundation = order_phase(phase, start);
        }
    }
}

/// Orders a phase's tasks after `start`, and returns the ids of its last stage.
fn order_phase(phase: &mut [Task], start: Vec<String>) -> Vec<String> {
    let mut stages = Stages::after(start);
    for section in phase.chunk_by_mut(|a, b| a.entry.heading == b.entry.heading) {
        for task in section {
            stages.add(&mut task.item, task.tags.contains("[P]"));
        }
        stages.end_stage();
    }
    stages.last()
}
