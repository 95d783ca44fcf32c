//! Task lists that people and other tools keep, read as plans and ticked off in place.

mod checkpoint;
mod context;
mod import;
mod json;
mod markdown;
mod mentions;
pub mod paths;
pub(crate) mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;

pub use self::context::ListContext;
pub use self::import::Imported;
use crate::text::diagnostic::{Diagnostics, Parsed, Problems};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListFormat {
    Checklist,
    SpecKit,
    Kiro,
    Backlog,
    TaskMaster,
    Beads,
    Ralph,
    GitHub,
}

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    pub format: ListFormat,
    pub title: Option<String>,
    /// The items in the order of work, including finished ones.
    pub items: Vec<Item>,
}

/// One piece of work. A heading, an epic or a parent that only groups others is not an item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// A valid packet id, unique in the list. It stays the same as other items come, go or finish.
    pub id: String,
    /// The task's text, whose first line is the title. Ticking any item does not change it.
    pub task: String,
    pub criteria: Vec<String>,
    /// The ids of the items that it waits for, finished or not.
    pub after: Vec<String>,
    pub is_finished: bool,
    /// The edits that mark it as finished. Empty if the format is never written. An edit that
    /// several items share, such as their parent's, is made with the last of them.
    pub tick: Vec<Edit>,
}

/// Replaces these bytes of the list's decoded text.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl List {
    /// Parses a list. `None` if the text is not one. `name` is only for messages.
    pub fn parse(name: &str, text: &str) -> Option<Result<Parsed<Self>, Diagnostics>> {
        Self::parse_at(name, text, Timestamp::MAX)
    }

    /// Like [`Self::parse`], but leaves out what is deferred until after `now`.
    pub fn parse_at(
        name: &str,
        text: &str,
        now: Timestamp,
    ) -> Option<Result<Parsed<Self>, Diagnostics>> {
        if is_plan(text) {
            return None;
        }
        let problems = Problems::new(name, text);
        let list = json::read(text, now, &problems).or_else(|| markdown::read(text, &problems))?;
        Some(problems.finish(list))
    }

    /// The error for a text that is neither a list nor a plan, if it seems to be meant as a list.
    pub fn advice(name: &str, text: &str) -> Option<Diagnostics> {
        let is_meant =
            text.trim().is_empty() || name.ends_with(".md") || markdown::has_bullet(text);
        let advice = "this file has no tasks; begin the line of each with `- [ ]`, or write a plan \
                      of `[[packet]]` tables";
        (is_meant && !is_plan(text)).then(|| Diagnostics::about_file(name, advice))
    }

    /// The `text` that this list was read from, with these items marked as finished.
    pub fn ticked(&self, text: &str, ids: &[&str]) -> String {
        let ids: BTreeSet<&str> = ids.iter().copied().collect();
        let open = self.items.iter().filter(|item| !item.is_finished);
        let (due, left): (Vec<_>, Vec<_>) = open.partition(|item| ids.contains(item.id.as_str()));
        let held: BTreeSet<usize> =
            left.iter().flat_map(|item| &item.tick).map(|edit| edit.span.start).collect();
        let mut edits: Vec<&Edit> = due.iter().flat_map(|item| &item.tick).collect();
        edits.retain(|edit| !held.contains(&edit.span.start));
        edits.sort_by_key(|edit| edit.span.start);
        edits.dedup();
        let (mut ticked, mut copied) = (String::new(), 0);
        for edit in edits {
            if let Some(kept) = text.get(copied..edit.span.start) {
                ticked.extend([kept, &edit.text]);
                copied = edit.span.end;
            }
        }
        ticked + text.get(copied..).unwrap_or_default()
    }
}

/// Whether the text is a plan, even an invalid one, whatever boxes its tasks hold. A plan in a code
/// fence does not count, since a list may quote one.
fn is_plan(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("```"));
    lines.any(|line| line.starts_with("[[packet"))
        || text.parse::<toml::Table>().is_ok_and(|table| !table.is_empty())
}
