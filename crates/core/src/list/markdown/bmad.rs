//! Reads a BMAD story. Its tasks are the boxes of one section, in order. Its other boxes are
//! acceptance criteria and reviewers' checklists.

use std::sync::LazyLock;

use regex::Regex;

use super::order::Stages;
use super::outline::{Heading, Outline};
use super::{checklist, warn_left_out};
use crate::list::Item;
use crate::text::diagnostic::Problems;
use crate::text::pattern;

fn holds_tasks(heading: &Heading) -> bool {
    static TASKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*tasks ?/ ?subtasks"));
    TASKS.is_match(&heading.text)
}

pub(super) fn is_story(outline: &Outline) -> bool {
    outline.entries.iter().any(|entry| outline.section(entry, holds_tasks).is_some())
}

pub(super) fn read(outline: &mut Outline, problems: &Problems) -> Vec<Item> {
    let entries = std::mem::take(&mut outline.entries).into_iter();
    let (tasks, others): (Vec<_>, Vec<_>) =
        entries.partition(|entry| outline.section(entry, holds_tasks).is_some());
    warn_left_out(
        &others,
        "boxes outside `Tasks / Subtasks`, such as this, are left out",
        problems,
    );
    outline.entries = tasks;

    let (mut items, mut stages) = (checklist::read(outline, problems), Stages::default());
    for item in &mut items {
        item.after.clear();
        stages.add(item, false);
    }
    items
}
