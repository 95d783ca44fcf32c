//! Run tags tell a process which repository's run it belongs to, even if its environment was
//! cleared.
//!
//! A run tag is one word. The shim has it among its arguments, which any descendant can read, and
//! gives it to the command as the name of a variable, which reaches into a pid namespace. Tags
//! accumulate when dualloop runs under dualloop.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;

use camino::Utf8Path;
use dualloop_core::base::id::digest;
use serde::{Deserialize, Serialize};

use super::{launch, platform};

const PREFIX: &str = "DUALLOOP_WORKS_FOR_";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunTag(String);

impl RunTag {
    /// The tag of the repository with this git directory, which all its worktrees share.
    pub(crate) fn of(common_dir: &Utf8Path) -> Self {
        Self(format!("{PREFIX}{}", digest(common_dir.as_str()).to_uppercase()))
    }

    /// The tags of this process, and of every shim among its ancestors.
    pub(crate) fn inherited() -> BTreeSet<Self> {
        let is_shim = |arguments: &Vec<String>| {
            arguments.get(1).is_some_and(|first| first == launch::SUBCOMMAND)
        };
        let arguments = platform::arguments_of_ancestors().into_iter().filter(is_shim).flatten();
        let variables = env::vars_os().map(|(name, _)| name);
        variables.chain(arguments.map(Into::into)).filter_map(|word| Self::read(&word)).collect()
    }

    pub(super) fn read(word: &OsStr) -> Option<Self> {
        word.to_str().filter(|word| word.starts_with(PREFIX)).map(|word| Self(word.into()))
    }

    pub(super) fn word(&self) -> &str {
        &self.0
    }
}
