//! A path, folder or glob as a user types it, validated and normalised.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Glob;
use crate::base::path::RepoPath;

const MAX_LENGTH: usize = 1024;

/// A pattern that selects files of the repository.
///
/// With no `*` or `?`, it is a path and all beneath it. Otherwise it matches files: `*` and `?`
/// stay within one name and `**` crosses folders. Every other character is literal.
#[derive(Clone, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    glob: Glob,
    /// Whether it was typed with a trailing slash. `docs/` is stored as typed, but matches and
    /// compares as `docs` does.
    is_folder: bool,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Ord for Pattern {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl PartialOrd for Pattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPattern {
    #[error("a path cannot be empty; write `**` for the whole repository")]
    Empty,
    #[error("a path has at most {MAX_LENGTH} characters")]
    TooLong,
    #[error("a path cannot hold the control character {0:?}; write `/` between folders")]
    Control(char),
    #[error("`{0}` is an absolute path; write it from the repository's root, as in `src/main.rs`")]
    Absolute(String),
    #[error("`{0}` has `..` in it; write it from the repository's root, and stay inside")]
    Parent(String),
    #[error("`{0}` belongs to git; name only files of the work tree")]
    Git(String),
    #[error("`{0}` belongs to dualloop's own records; name only files of the project")]
    Records(String),
}

impl Pattern {
    pub fn matches(&self, path: &RepoPath) -> bool {
        self.glob.intersects(&Glob::file(path.as_str()))
    }

    /// Whether some path, existing or not, matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.glob.intersects(&other.glob)
    }

    /// The path, if there is no wildcard in it.
    pub fn literal(&self) -> Option<&str> {
        (!has_wildcard(&self.text)).then_some(&self.text)
    }

    /// Whether it is a literal path that was typed with a trailing slash.
    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn glob(&self) -> &Glob {
        &self.glob
    }
}

impl FromStr for Pattern {
    type Err = InvalidPattern;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        if let Some(control) = typed.chars().find(|c| c.is_control()) {
            return Err(InvalidPattern::Control(control));
        }
        let text = normalise(typed);
        if typed.is_empty() || text.trim().is_empty() {
            return Err(InvalidPattern::Empty);
        }
        if text.chars().count() > MAX_LENGTH {
            return Err(InvalidPattern::TooLong);
        }
        let first = text.split('/').next().unwrap_or_default();
        let is_drive = matches!(first.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic());
        if typed.starts_with(['/', '\\']) || first == "~" || is_drive {
            Err(InvalidPattern::Absolute(typed.to_owned()))
        } else if text.split('/').any(|name| name == "..") {
            Err(InvalidPattern::Parent(typed.to_owned()))
        } else if text.split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
            Err(InvalidPattern::Git(typed.to_owned()))
        } else if first.eq_ignore_ascii_case(".dualloop") {
            Err(InvalidPattern::Records(typed.to_owned()))
        } else {
            let glob = if has_wildcard(&text) { Glob::wildcards(&text) } else { Glob::tree(&text) };
            let is_folder = ends_as_folder(typed) && !has_wildcard(&text);
            Ok(Self { text, glob, is_folder })
        }
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

fn ends_as_folder(typed: &str) -> bool {
    matches!(typed.rsplit(['/', '\\']).next(), Some("" | "."))
}

fn normalise(typed: &str) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in typed.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")) {
        match name.len() - name.trim_start_matches('*').len() {
            0 | 1 => names.push(name),
            stars if stars == name.len() => names.push("**"),
            // `**.rs` is `**/*.rs`.
            stars => names.extend(["**", &name[stars - 1..]]),
        }
    }
    if names.is_empty() || (ends_as_folder(typed) && has_wildcard(typed)) {
        names.push("**");
    }
    names.dedup_by(|a, b| *a == "**" && *b == "**");
    names.join("/")
}

impl TryFrom<String> for Pattern {
    type Error = InvalidPattern;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        if pattern.is_folder { pattern.text + "/" } else { pattern.text }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
