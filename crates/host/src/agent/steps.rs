//! An agent's output as human-readable steps, in the same form for every CLI.

use dualloop_core::text::{one_line, printable, shorten};
use schemars::JsonSchema;
use serde::Serialize;

const MAX_ACTION_LENGTH: usize = 500;
const MAX_TEXT_LENGTH: usize = 8_000;

/// One step in an agent's log. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum LogStep {
    /// A message from the model. It may have several lines.
    Said(String),
    /// A tool call, or a retry.
    Did(String),
    /// A line of standard output that is not an event.
    Printed(String),
    /// A line of standard error.
    Complained(String),
}

#[derive(Default)]
pub(super) struct Steps {
    unread: Vec<LogStep>,
    /// The pieces of the current message so far.
    draft: String,
    /// The last action, kept to drop repeats: some CLIs name a tool both when it starts and when it
    /// ends.
    last_action: String,
}

impl Steps {
    pub fn add_action(&mut self, action: &str) {
        self.end_message();
        let action = one_line(action, MAX_ACTION_LENGTH);
        if !action.is_empty() && action != self.last_action {
            self.last_action.clone_from(&action);
            self.unread.push(LogStep::Did(action));
        }
    }

    pub fn add_to_message(&mut self, piece: &str) {
        self.draft.push_str(piece);
    }

    pub fn end_message(&mut self) {
        let message = sanitize(std::mem::take(&mut self.draft).trim());
        if !message.is_empty() {
            self.last_action.clear();
            self.unread.push(LogStep::Said(message));
        }
    }

    pub fn line(&mut self, step: fn(String) -> LogStep, line: &[u8]) {
        let line = sanitize(String::from_utf8_lossy(line).trim_end());
        self.unread.extend((!line.is_empty()).then(|| step(line)));
    }

    pub fn take(&mut self) -> Vec<LogStep> {
        std::mem::take(&mut self.unread)
    }
}

fn sanitize(text: &str) -> String {
    shorten(&printable(text), MAX_TEXT_LENGTH)
}
