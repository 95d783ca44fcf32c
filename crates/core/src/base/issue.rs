//! The GitHub issue that a packet resolves.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::shorten;

/// An issue of the checkout's own repository, written as `#12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Issue(pub NonZeroU64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not an issue of this repository; write its number, as in \"#12\"", shorten(.0, 60))]
pub struct InvalidIssue(String);

impl FromStr for Issue {
    type Err = InvalidIssue;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_prefix('#').unwrap_or(text).parse();
        number.map(Self).map_err(|_| InvalidIssue(text.to_owned()))
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}
