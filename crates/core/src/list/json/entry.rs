//! What the JSON formats have in common: a task as it is written, before its links are followed.

use std::ops::Range;

use super::node::JsonNode;
use crate::base::id::{PacketId, digest};
use crate::list::{Edit, Item};
use crate::text::diagnostic::Problems;
use crate::text::one_line;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TaskStatus {
    Open,
    Finished,
    /// Postponed, along with everything that waits for it. The text is the reason, and follows
    /// "it".
    Postponed(String),
    /// Never to be done, so nothing waits for it. The text is the reason, and follows "it".
    Dropped(String),
}

/// A task's id as the list knows it, and where it is written.
#[derive(Clone)]
pub(super) struct Name {
    pub text: String,
    pub span: Range<usize>,
}

pub(super) struct JsonEntry {
    pub name: Name,
    pub task: String,
    pub criteria: Vec<String>,
    pub state: TaskStatus,
    pub needs: Vec<Name>,
    pub parent: Option<String>,
    /// Whether it only groups other entries.
    pub is_group: bool,
    pub tick: Vec<Edit>,
}

impl Name {
    pub fn of(node: &JsonNode) -> Option<Self> {
        Some(Self { text: node.scalar()?.to_owned(), span: node.span.clone() })
    }

    pub fn quoted(&self) -> String {
        format!("`{}`", one_line(&self.text, 60))
    }

    /// The name as a packet id. An invalid name gets a digest, which keeps apart names that differ
    /// only in characters that an id cannot have.
    pub fn packet_id(&self) -> String {
        if PacketId::new(&self.text).is_ok() {
            return self.text.clone();
        }
        let words = self.text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: String = words.take(8).map(|word| format!("{word:.20}-")).collect();
        format!("{words}{:.4}", digest(&self.text))
    }
}

impl TaskStatus {
    /// Reads the `status` field of Task Master or Beads.
    pub fn of(task: &JsonNode, problems: &Problems) -> Self {
        let Some(node) = task.get("status") else { return Self::Open };
        let status = one_line(node.scalar().unwrap_or("open"), 40).to_lowercase();
        match status.replace(['_', ' '], "-").as_str() {
            "done" | "completed" | "complete" | "closed" => Self::Finished,
            "deferred" | "pinned" => Self::Postponed(format!("is {status}")),
            "cancelled" | "canceled" => Self::Dropped(format!("is {status}")),
            "pending" | "open" | "todo" | "in-progress" | "review" | "blocked" | "hooked" => {
                Self::Open
            }
            _ => {
                problems.warn(node.span.clone(), || {
                    format!("the status `{status}` counts as open; write `done` if it is finished")
                });
                Self::Open
            }
        }
    }
}

impl JsonEntry {
    /// Reads an entry as open. Its task is the title and then the `prose` fields, each with its
    /// label.
    pub fn read(node: &JsonNode, prose: &[(&str, &str)], problems: &Problems) -> Option<Self> {
        let title = ["title", "name"].into_iter().find_map(|key| Name::of(node.get(key)?));
        let mut parts: Vec<String> =
            title.iter().map(|title| one_line(&title.text, usize::MAX)).collect();
        for (key, label) in prose {
            let text = node.texts(key).join("\n");
            if !text.is_empty() {
                parts.push(format!("{label}{text}"));
            }
        }
        let Some(first) = parts.first() else {
            problems.error(node.span.clone(), || {
                "this task does not say what to do; make it an object with a `title`".to_owned()
            });
            return None;
        };
        let name = node.get("id").and_then(Name::of).unwrap_or_else(|| Name {
            text: PacketId::for_task(first, "").to_string(),
            span: title.map_or(node.span.clone(), |title| title.span),
        });
        Some(Self {
            name,
            task: parts.join("\n\n"),
            criteria: Vec::new(),
            state: TaskStatus::Open,
            needs: Vec::new(),
            parent: None,
            is_group: false,
            tick: Vec::new(),
        })
    }

    pub fn into_item(self, after: Vec<String>) -> Item {
        let is_finished = self.state == TaskStatus::Finished;
        Item {
            id: self.name.packet_id(),
            task: self.task,
            criteria: self.criteria,
            after,
            is_finished,
            tick: if is_finished { Vec::new() } else { self.tick },
        }
    }
}

/// The ids in a list of dependencies.
pub(super) fn names(task: &JsonNode, key: &str, problems: &Problems) -> Vec<Name> {
    let read = |node: &JsonNode| {
        let name = Name::of(node.get("id").unwrap_or(node));
        if name.is_none() {
            problems.error(node.span.clone(), || {
                "this dependency is not an id; write the id of a task".to_owned()
            });
        }
        name
    };
    task.list(key).into_iter().filter_map(read).collect()
}

/// The number in a field that orders the work, such as `2` or `"P2"`.
pub(super) fn rank(task: &JsonNode, key: &str, problems: &Problems) -> Option<f64> {
    let node = task.get(key)?;
    let number = node.scalar()?.trim_start_matches(['P', 'p']).parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite());
    if number.is_none() {
        problems.warn(node.span.clone(), || format!("this `{key}` is ignored; make it a number"));
    }
    number
}

/// Sorts tasks with the lowest `priority` first, and those with none last.
pub(super) fn by_priority<'a>(tasks: Vec<&'a JsonNode>, problems: &Problems) -> Vec<&'a JsonNode> {
    let ranked = |task| (rank(task, "priority", problems).unwrap_or(f64::INFINITY), task);
    let mut tasks: Vec<_> = tasks.into_iter().map(ranked).collect();
    tasks.sort_by(|a, b| a.0.total_cmp(&b.0));
    tasks.into_iter().map(|(_, task)| task).collect()
}
