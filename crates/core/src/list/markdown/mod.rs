//! Reads Markdown checkbox lists. Whatever looks like an open box becomes a task or gets a warning.

mod backlog;
mod bmad;
mod checklist;
mod kiro;
mod line;
mod order;
mod outline;
mod spec_kit;

use std::collections::BTreeMap;
use std::ops::Range;

use self::outline::{BoxEntry, Outline};
use super::{Edit, Item, List, ListFormat};
use crate::plan::MAX_PACKETS;
use crate::text::diagnostic::Problems;

pub(super) fn read(text: &str, problems: &Problems) -> Option<List> {
    if let Some(item) = backlog::read(text, problems) {
        return Some(List {
            format: ListFormat::Backlog,
            title: None,
            items: Vec::from_iter(item),
        });
    }
    let mut outline = Outline::read(text, problems)?;
    let open = outline.entries.iter().filter(|entry| !entry.is_ticked).count();
    let (format, items) = if open > MAX_PACKETS {
        problems.error(0..0, || {
            format!("this list has {open} open boxes, and the most is {MAX_PACKETS}; split it")
        });
        (ListFormat::Checklist, Vec::new())
    } else if bmad::is_story(&outline) {
        (ListFormat::Checklist, bmad::read(&mut outline, problems))
    } else if let Some(items) = spec_kit::read(&outline, problems) {
        (ListFormat::SpecKit, items)
    } else if let Some(items) = kiro::read(&outline, problems) {
        (ListFormat::Kiro, items)
    } else {
        (ListFormat::Checklist, checklist::read(&outline, problems))
    };
    Some(List { format, title: outline.title().map(str::to_owned), items })
}

pub(super) fn has_bullet(text: &str) -> bool {
    line::lines(text).any(|line| line.is_bullet())
}

/// One item from a box and the boxes that are its steps. Open steps are criteria, so that the
/// task's text is the same whichever are ticked.
fn item(id: &str, title: &str, own: Option<&BoxEntry>, steps: &[&BoxEntry]) -> Item {
    let mut lines = vec![title.to_owned()];
    lines.extend(own.iter().flat_map(|own| own.details.clone()));
    for step in steps {
        lines.push(format!("- {}", step.text));
        lines.extend(step.details.iter().map(|detail| format!("  {detail}")));
    }
    let open = own.iter().chain(steps).filter(|entry| !entry.is_ticked);
    let tick: Vec<Edit> = open.map(|entry| entry.tick()).collect();
    let open_steps = steps.iter().filter(|step| !step.is_ticked);
    Item {
        id: id.to_owned(),
        task: lines.join("\n"),
        criteria: open_steps.map(|step| step.text.clone()).collect(),
        after: Vec::new(),
        is_finished: tick.is_empty(),
        tick,
    }
}

/// Warns of the first open box among some that are left out.
fn warn_left_out<'a>(
    entries: impl IntoIterator<Item = &'a BoxEntry>,
    why: &str,
    problems: &Problems,
) {
    if let Some(open) = entries.into_iter().find(|entry| !entry.is_ticked) {
        problems.warn(open.line.clone(), || why.to_owned());
    }
}

/// Reports two open items with the same id as an error. A finished duplicate is not worth stopping
/// for, so it is renamed.
fn resolve_duplicate_ids(items: &mut [Item], problems: &Problems) {
    let mut taken: BTreeMap<String, Range<usize>> = BTreeMap::new();
    for item in items.iter() {
        let Some(Edit { span, .. }) = item.tick.first() else { continue };
        if let Some(first) = taken.insert(item.id.clone(), span.clone()) {
            problems.error(span.clone(), || {
                let (id, line) = (&item.id, problems.line_of(&first));
                format!("the id `{id}` is already used on line {line}; give each task its own")
            });
        }
    }
    for (position, item) in items.iter_mut().enumerate().filter(|(_, item)| item.is_finished) {
        if taken.insert(item.id.clone(), 0..0).is_some() {
            item.id = format!("{}-{position}", item.id);
        }
    }
}
