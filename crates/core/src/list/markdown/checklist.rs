//! Reads plain checklists. Bullets imply no order, so only numbered boxes and `Task N` items
//! wait for each other. Packets that share files keep the list's order anyway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::order::Stages;
use super::outline::{BoxEntry, Heading, Outline};
use super::{item, warn_left_out};
use crate::base::id::PacketId;
use crate::list::Item;
use crate::text::diagnostic::Problems;
use crate::text::pattern;

pub(super) fn read(outline: &Outline, problems: &Problems) -> Vec<Item> {
    for entry in outline.entries.iter().filter(|entry| entry.is_in_progress) {
        problems.warn(entry.line.clone(), || {
            "this box is taken as open; write `[x]` if it is done or no longer wanted".into()
        });
    }
    warn_of_tasks_without_a_box(outline, problems);
    let has_headed_tasks = outline.entries.iter().any(|e| outline.section(e, is_task).is_some());
    with_ids(if has_headed_tasks {
        drafts_from_headings(outline, problems)
    } else {
        drafts_from_boxes(outline)
    })
}

/// An item without its id, and whether it waits for the one before it.
type Draft = (Item, bool);

fn is_task(heading: &Heading) -> bool {
    names_a_task(&heading.text)
}

fn names_a_task(text: &str) -> bool {
    static TASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(task|iteration) [0-9]"));
    TASK.is_match(text)
}

/// Warns of `Task N` headings with no box: nothing says whether they are done, and nothing could be
/// ticked once they are.
fn warn_of_tasks_without_a_box(outline: &Outline, problems: &Problems) {
    let boxed: BTreeSet<usize> = outline.entries.iter().flat_map(|e| outline.above(e)).collect();
    for (position, heading) in outline.headings.iter().enumerate() {
        if is_task(heading) && !boxed.contains(&position) {
            problems.warn(heading.line.clone(), || {
                "this task has no box, so it is left out; add a `- [ ]` line below it".into()
            });
        }
    }
}

fn drafts_from_headings(outline: &Outline, problems: &Problems) -> Vec<Draft> {
    let mut sections: BTreeMap<usize, Vec<&BoxEntry>> = BTreeMap::new();
    for entry in &outline.entries {
        match outline.section(entry, is_task) {
            Some(heading) => sections.entry(heading).or_default().push(entry),
            None => {
                let why = "this box is under no `Task N` heading, so it is left out; give it one";
                warn_left_out([entry], why, problems);
            }
        }
    }
    let draft = |(heading, steps): (usize, Vec<&BoxEntry>)| {
        let Heading { text, prose, .. } = &outline.headings[heading];
        let opening = [std::slice::from_ref(text), prose].concat().join("\n");
        (item("", &opening, None, &steps), true)
    };
    sections.into_iter().map(draft).collect()
}

fn drafts_from_boxes(outline: &Outline) -> Vec<Draft> {
    /// The todo.md convention: `~3d #tag @name 2030-01-31`.
    static TAGS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r" ~[0-9.]+[a-z]+( ([#@][\w-]+|[0-9]{4}-[0-9]{2}-[0-9]{2}))*$"));
    let mut previous: Option<&BoxEntry> = None;
    let mut drafts = Vec::new();
    for (own, steps) in outline.tasks(|_| false) {
        let mut item = item("", &TAGS.replace(&own.text, ""), Some(own), &steps);
        let heading = own.heading.map(|heading| outline.headings[heading].text.as_str());
        if let Some(heading) = heading.filter(|heading| Some(*heading) != outline.title()) {
            item.task += &format!("\n\nListed under: {heading}");
        }
        let follows = |last: &BoxEntry| last.is_numbered && last.heading == own.heading;
        drafts.push((
            item,
            own.is_numbered && previous.is_some_and(follows) || names_a_task(&own.text),
        ));
        previous = Some(own);
    }
    drafts
}

/// Assigns ids. An id comes from the title alone, if no other item has that title. Otherwise it
/// comes from the whole task, and only identical items are told apart by their order.
fn with_ids(drafts: Vec<Draft>) -> Vec<Item> {
    let title = |item: &Item| item.task.lines().next().unwrap_or_default().to_owned();
    let mut titles: BTreeMap<String, usize> = BTreeMap::new();
    drafts.iter().for_each(|(item, _)| *titles.entry(title(item)).or_default() += 1);

    let mut uses: BTreeMap<PacketId, usize> = BTreeMap::new();
    let mut stages = Stages::default();
    let finish = |(mut item, waits): Draft| {
        let title = title(&item);
        let id = PacketId::for_task(&title, if titles[&title] > 1 { &item.task } else { "" });
        item.id = match *uses.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => id.to_string(),
            uses => format!("{id}-{uses}"),
        };
        if !waits {
            stages = Stages::default();
        }
        stages.add(&mut item, false);
        item
    };
    drafts.into_iter().map(finish).collect()
}
