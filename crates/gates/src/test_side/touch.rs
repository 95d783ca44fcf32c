//! Tells a change that only adds tests from one that alters them.
//!
//! This decides only when the old tests run, and not whether they do. So it may be rough.

use std::collections::BTreeSet;

use super::names::{self, Kind};
use super::{Additions, with_old_tests, words};
use crate::change::{Diff, Multiset, Version};

/// What a change does on the tests' side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Nothing,
    Adds,
    Alters,
}

impl Touch {
    pub fn of(diff: &Diff, commands: &[&str]) -> Self {
        let of_files = diff.entries.iter().zip(&diff.texts).map(|(entry, text)| {
            let (is_added, kind) = (entry.old.is_none(), names::kind(&text.path, commands));
            let only_adds = match with_old_tests(text, is_added, commands, Additions::Dropped) {
                Version::New => return Self::Nothing,
                Version::Mixed(old) => {
                    text.path.as_str().ends_with(".rs") && is_within(&old, text.new_text())
                }
                Version::Old if is_added => matches!(kind, Kind::TestCode | Kind::TestData),
                Version::Old => {
                    let versions = text.old.as_ref().zip(text.new.as_ref());
                    kind == Kind::TestCode && versions.is_some_and(|(old, new)| is_within(old, new))
                }
            };
            if only_adds { Self::Adds } else { Self::Alters }
        });
        of_files.max().unwrap_or(Self::Nothing)
    }
}

/// Whether `new` has every line of `old`. An import may have gained names.
fn is_within(old: &str, new: &str) -> bool {
    let mut lines = Multiset::of(new.lines().map(str::trim));
    let names: BTreeSet<_> = words(new).collect();
    let is_import = |line: &str| {
        ["import ", "from ", "use "].iter().any(|it| line.starts_with(it))
            || line.contains("require(")
    };
    old.lines().map(str::trim).all(|line| {
        line.is_empty()
            || lines.take(&line)
            || is_import(line) && words(line).all(|it| names.contains(it))
    })
}
