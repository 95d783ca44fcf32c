//! Conversions to and from GitHub: issues into a plan, and a run into a pull request's text.

mod import;
mod pull_request;
mod solved;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

pub use self::import::{ListedIssue, plan, remove_protected_files};
pub use self::pull_request::PullRequest;
pub use self::solved::{Solved, planned_issues, solved};
use crate::text::pattern;

/// Inserts "issue" after closing keywords, as in "Fixes #1". Otherwise GitHub would close the issue
/// when the text appears in a commit or a pull request.
fn without_closing_words(text: &str) -> String {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s*)",
            r"((?:[\w.\\-]+/[\w.\\-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)"
        ))
    });
    CLOSING.replace_all(text, "${1}issue $2").into_owned()
}
