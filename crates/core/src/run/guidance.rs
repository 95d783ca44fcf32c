//! Parses and applies a planner's change to the guidance.

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::proposal::fault;
use crate::base::finding::Finding;
use crate::result::WorkerReport;

/// The longest change, in characters. It adds to the cost of every later packet.
pub const MAX_CHANGE: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GuidanceChange {
    pub text: String,
    /// The passage that `text` replaces. If `None`, the text is appended.
    pub replaces: Option<String>,
}

impl GuidanceChange {
    pub fn read(report: &WorkerReport, guidance: &str) -> Result<Self, Finding> {
        // A result with no `summary` has the agent's whole last message in its place.
        let text = report.summary.clone().filter(|text| !text.contains("\"status\":"));
        let text = text.ok_or_else(|| fault("Its result has no `summary`, the text to add."))?;
        if text.chars().count() > MAX_CHANGE {
            return Err(fault(format!("Its `summary` has more than {MAX_CHANGE} characters.")));
        }
        let change = Self { text, replaces: report.replaces.clone() };
        match change.apply(guidance) {
            None => Err(fault("Its `replaces` must occur in the guidance exactly once.")),
            Some(changed) if changed == guidance => Err(fault("The guidance says that already.")),
            Some(_) => Ok(change),
        }
    }

    /// Returns the guidance with this change, or as it is if it has the change already. `None` if
    /// the passage to replace does not occur exactly once.
    pub fn apply(&self, guidance: &str) -> Option<String> {
        let newline = if guidance.contains("\r\n") { "\r\n" } else { "\n" };
        let fitted = |text: &str| text.lines().collect::<Vec<_>>().join(newline);
        let (text, old) = (fitted(&self.text), self.replaces.as_deref().map(fitted));
        let is_pending = |old: &String| guidance.contains(old) && !text.contains(old);
        if guidance.contains(&text) && !old.as_ref().is_some_and(is_pending) {
            return Some(guidance.to_owned());
        }
        match old {
            Some(old) => {
                (guidance.matches(&old).count() == 1).then(|| guidance.replace(&old, &text))
            }
            None if guidance.is_empty() => Some(text + newline),
            None => {
                let gap = newline.repeat(if guidance.ends_with('\n') { 1 } else { 2 });
                Some(format!("{guidance}{gap}{text}{newline}"))
            }
        }
    }

    pub fn diff(&self, file: &str, guidance: &str) -> String {
        let changed = self.apply(guidance).unwrap_or_else(|| guidance.to_owned());
        let diff = TextDiff::from_lines(guidance, &changed);
        diff.unified_diff().header(&format!("a/{file}"), &format!("b/{file}")).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_made_once_and_in_the_files_own_line_endings() {
        for (text, replaces, before, after) in [
            ("New.", None, "", "New.\n"),
            ("A\nB", None, "Old.\r\n", "Old.\r\n\r\nA\r\nB\r\n"),
            ("New.", None, "Old.", "Old.\n\nNew.\n"),
            ("Test. Lint.", Some("Test."), "Test.\n", "Test. Lint.\n"),
            ("Test.", Some("Test. Lint."), "Test. Lint.\n", "Test.\n"),
        ] {
            let change = GuidanceChange { text: text.into(), replaces: replaces.map(Into::into) };
            assert_eq!(change.apply(before).unwrap(), after);
            assert_eq!(change.apply(after).unwrap(), after);
        }
        let ambiguous = GuidanceChange { text: "New.".into(), replaces: Some("Old.".into()) };
        assert_eq!(ambiguous.apply("Old. Old."), None);
    }
}
