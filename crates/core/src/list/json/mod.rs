//! Task lists in JSON, recognised by what they hold. An open task that is left out gets a warning.
//!
//! - **Task Master:** a packet is each subtask, or a task with none, of `master` or the only tag
//!   with open work. It waits for its `dependencies` and its parent's. `"status": "done"` is
//!   written back, on a parent together with its last subtask.
//! - **Beads:** a packet is each issue that is not an epic. It waits for its blocking edges and its
//!   parent's, and a parent follows its children. Nothing is written back.
//! - **Ralph:** a packet is each story, in a chain by `priority`. `"passes": true` is written back.
//! - **ralphy:** a packet is each task, ordered by `parallel_group`. `"completed": true` is written
//!   back.

mod beads;
mod entry;
mod graph;
mod node;
mod ralph;
mod task_master;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use self::node::JsonNode;
use super::{List, ListFormat};
use crate::text::diagnostic::Problems;
use crate::text::pattern;

/// `None` if the text is not JSON. JSON of another shape is an error, as no other reader takes it.
pub(super) fn read(text: &str, now: Timestamp, problems: &Problems) -> Option<List> {
    // An object with a key, alone or in an array. TOML and Markdown never start like that.
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let gap = r"(?:\s|//.*\n|/\*(?s:.*?)\*/|<{7}.*\n)*";
        pattern(&format!(r#"\A{gap}(?:\[{gap})?\{{{gap}(?:["']|\w+\s*:|\z)"#))
    });
    let text = &*without_fence(text);
    if !OPENING.is_match(text) {
        return None;
    }
    if beads::is_export(text) {
        return Some(beads::read_lines(text, now, problems));
    }
    match JsonNode::parse(text, 0) {
        Ok(root) => {
            let list = ralph::read(&root, problems)
                .or_else(|| task_master::read(&root, problems))
                .or_else(|| beads::read_document(&root, now, problems));
            if list.is_some() {
                return list;
            }
            problems.error(root.span, || {
                "this JSON is not a list of Task Master, Beads or Ralph; \
                 put the tasks, each with a `title`, in an array named `tasks`"
                    .to_owned()
            });
        }
        Err(error) => error.report(problems),
    }
    // This list and its format are placeholders: an error was reported, so the caller drops them.
    Some(List { format: ListFormat::TaskMaster, title: None, items: Vec::new() })
}

/// Blanks a code fence around the whole text, as pasted from a chat. Every other byte keeps its
/// offset.
fn without_fence(text: &str) -> Cow<'_, str> {
    static FENCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*```\w*((?s:.*))\n```\s*\z"));
    match FENCED.captures(text).and_then(|found| found.get(1)) {
        Some(inside) if !inside.as_str().contains("\n```") => {
            Cow::Owned(" ".repeat(inside.start()) + inside.as_str())
        }
        _ => Cow::Borrowed(text),
    }
}
