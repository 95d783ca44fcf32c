//! Builds the task text of an item's packet. Merged work is recognised by id and task, so the task
//! has all that tells one item from another, and nothing that ticking or the current folder
//! changes.

use super::{Item, List, ListFormat};
use crate::text::{code, one_line};

/// How the paragraph begins that tells the worker where its task comes from.
pub(crate) const ORIGIN: &str = "From the list ";

impl List {
    /// Whether a packet with this task does what the item asks now. A plan that was written by
    /// hand may give the item's own words alone.
    pub fn matches_task(&self, item: &Item, list_path: &str, task: &str) -> bool {
        [&self.task(item, Some(list_path)), &item.task].iter().any(|own| own.trim() == task.trim())
    }

    pub(super) fn task(&self, item: &Item, list_path: Option<&str>) -> String {
        let mut parts = vec![item.task.trim_end().to_owned()];
        // The criteria of a Markdown item are its open steps, which its text holds already.
        let is_json =
            matches!(self.format, ListFormat::TaskMaster | ListFormat::Beads | ListFormat::Ralph);
        if is_json && !item.criteria.is_empty() {
            parts.push(format!("Acceptance criteria:\n- {}", item.criteria.join("\n- ")));
        }
        parts.extend(list_path.map(|list_path| self.origin(list_path)));
        parts.join("\n\n")
    }

    fn origin(&self, list_path: &str) -> String {
        let title = self.title.as_ref().map(|title| format!(" (\"{}\")", one_line(title, 200)));
        let documents = match self.format {
            ListFormat::SpecKit => {
                " Read `spec.md`, `plan.md` and the other documents in its folder, if it has them."
            }
            // OpenSpec numbers its tasks as Kiro does.
            ListFormat::Kiro | ListFormat::Checklist if list_path.contains("openspec/changes/") => {
                " Read `proposal.md`, `design.md` and `specs/` in its folder, if it has them."
            }
            ListFormat::Kiro => {
                " Read `requirements.md` and `design.md` in its folder, if it has them: the \
                 numbers after `_Requirements:` point into the first."
            }
            ListFormat::Checklist
            | ListFormat::Backlog
            | ListFormat::TaskMaster
            | ListFormat::Beads
            | ListFormat::Ralph
            | ListFormat::GitHub => "",
        };
        let ticking = match self.format {
            ListFormat::Beads => "Do not close the issue or edit the list.",
            ListFormat::Checklist
            | ListFormat::SpecKit
            | ListFormat::Kiro
            | ListFormat::Backlog
            | ListFormat::TaskMaster
            | ListFormat::Ralph
            | ListFormat::GitHub => "The supervisor ticks the list, so do not tick it yourself.",
        };
        format!("{ORIGIN}{}{}.{documents} {ticking}", code(list_path), title.unwrap_or_default())
    }
}
