//! An agent's output as the steps that a person reads, whichever CLI printed it.

use dualloop_core::text::{one_line, printable, shorten};
use schemars::JsonSchema;
use serde::Serialize;

const LONGEST_DEED: usize = 500;
const LONGEST_TEXT: usize = 8_000;

/// Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum LogStep {
    /// A message of the model's. It may have several lines.
    Said(String),
    /// A use of a tool, or a retry.
    Did(String),
    /// A line of standard output that is no event.
    Printed(String),
    /// A line of standard error.
    Complained(String),
}

#[derive(Default)]
pub(super) struct Steps {
    unread: Vec<LogStep>,
    /// A message that comes in pieces.
    draft: String,
    /// Some CLIs name a tool both when it starts and when it ends.
    last_deed: String,
}

impl Steps {
    pub fn did(&mut self, deed: &str) {
        self.end_message();
        let deed = one_line(deed, LONGEST_DEED);
        if !deed.is_empty() && deed != self.last_deed {
            self.last_deed.clone_from(&deed);
            self.unread.push(LogStep::Did(deed));
        }
    }

    pub fn add_to_message(&mut self, piece: &str) {
        self.draft.push_str(piece);
    }

    pub fn end_message(&mut self) {
        let message = fit(std::mem::take(&mut self.draft).trim());
        if !message.is_empty() {
            self.last_deed.clear();
            self.unread.push(LogStep::Said(message));
        }
    }

    pub fn line(&mut self, step: fn(String) -> LogStep, line: &[u8]) {
        let line = fit(String::from_utf8_lossy(line).trim_end());
        self.unread.extend((!line.is_empty()).then(|| step(line)));
    }

    pub fn take(&mut self) -> Vec<LogStep> {
        std::mem::take(&mut self.unread)
    }
}

fn fit(text: &str) -> String {
    shorten(&printable(text), LONGEST_TEXT)
}
