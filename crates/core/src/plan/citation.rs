//! A file, or some lines of it, to be quoted to a worker.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::path::RepoPath;
use crate::base::scope::{InvalidPattern, Pattern};
use crate::text::pattern;

/// `file`, `file:12` or `file:12-20`. The column in a compiler's `file:12:5` is dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    pub path: RepoPath,
    /// The first and the last line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<(u32, u32)>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidCitation {
    #[error(transparent)]
    Path(#[from] InvalidPattern),
    #[error("`{0}` is not one file; write `file`, `file:12` or `file:12-20`")]
    NotOneFile(String),
    #[error("`{0}` names no lines; count from 1 and put the lower first, as in `file:12-20`")]
    Lines(String),
}

impl FromStr for Citation {
    type Err = InvalidCitation;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static LINES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r":([0-9]+)(?:-([0-9]*)|:[0-9]+)?$"));
        let (path, lines) = match LINES.captures(text) {
            None => (text, None),
            Some(found) => {
                let first = &found[1];
                let last = found.get(2).map_or(first, |last| last.as_str());
                let lines = first.parse().ok().zip(last.parse().ok());
                let lines = lines.filter(|(first, last)| (1..=*last).contains(first));
                let lines = lines.ok_or_else(|| InvalidCitation::Lines(text.to_owned()))?;
                (&text[..found.get_match().start()], Some(lines))
            }
        };
        match path.parse::<Pattern>()?.literal() {
            Some(path) => Ok(Self { path: RepoPath::from_git(path), lines }),
            None => Err(InvalidCitation::NotOneFile(text.to_owned())),
        }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            None => write!(f, "{}", self.path),
            Some((first, last)) if first == last => write!(f, "{}:{first}", self.path),
            Some((first, last)) => write!(f, "{}:{first}-{last}", self.path),
        }
    }
}
