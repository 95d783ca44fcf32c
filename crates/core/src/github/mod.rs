//! Conversions to and from GitHub: issues into a plan, a run into pull requests, and what is said
//! about those into corrections.

pub mod feedback;
mod import;
mod pull_request;
mod solved;
pub mod stacking;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

pub use self::import::{ListedIssue, plan, remove_protected_files};
pub use self::pull_request::{Publisher, PullRequest};
pub use self::solved::{Solved, planned_issues, solved};
use crate::text::{pattern, printable};

/// Removes HTML comments. GitHub hides them, so those who have read the text there have not seen
/// them.
fn as_shown(text: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->|\r"));
    printable(&HIDDEN.replace_all(text, "")).trim().to_owned()
}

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
