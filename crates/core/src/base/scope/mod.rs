//! The files that a packet owns.
//!
//! If two scopes contain the same path, they overlap. Nothing here looks at what exists, so that
//! holds for files yet to be made, and any path without a wildcard may turn out to be a folder.
//! The one exception is a snapshot, unless it is named after a test file that is listed in full.

mod glob;
mod manifest;
mod pattern;
mod protected;
mod snapshots;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::glob::{Anchor, Glob};
pub use self::manifest::{is_lock, is_manifest_or_lock};
pub use self::pattern::{InvalidPattern, Pattern};
pub use self::protected::Protected;
pub use self::snapshots::is_snapshot;
use super::path::RepoPath;

/// The project's settings file. It holds the checks that judge a worker, so a scope owns it only by
/// naming it exactly.
pub const SETTINGS_FILE: &str = "dualloop.toml";

/// The files that a packet owns: its patterns, the lock files of the manifests that they cover, and
/// their tests' snapshots.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Pattern>", into = "Vec<Pattern>")]
pub struct Scope {
    patterns: Vec<Pattern>,
    implied: BTreeSet<Glob>,
    /// Snapshots that probably belong to these tests, though their names do not prove it. They are
    /// owned, but do not count as overlap.
    likely: BTreeSet<Glob>,
}

impl Scope {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        let mut scope = Self::default();
        scope.widen(patterns);
        scope
    }

    /// The patterns in the order given, without repeats and without the files that they imply.
    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    pub fn widen(&mut self, patterns: impl IntoIterator<Item = Pattern>) {
        let mut known: BTreeSet<Glob> = self.patterns.iter().map(|p| p.glob().clone()).collect();
        for pattern in patterns {
            if known.insert(pattern.glob().clone()) {
                let snapshots = snapshots::snapshots_of(&pattern);
                self.implied.extend(manifest::locks_of(&pattern).into_iter().chain(snapshots.own));
                self.likely.extend(snapshots.likely);
                self.patterns.push(pattern);
            }
        }
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        if path.as_str().eq_ignore_ascii_case(SETTINGS_FILE) {
            return self.names(path);
        }
        let file = Glob::file(path.as_str());
        self.globs().chain(&self.likely).any(|glob| glob.intersects(&file))
    }

    /// Whether a pattern names exactly this path, and not only a folder or a glob that contains it.
    pub fn names(&self, path: &RepoPath) -> bool {
        self.patterns.iter().any(|pattern| pattern.literal() == Some(path.as_str()))
    }

    /// Whether it certainly contains every path that the pattern matches. One glob is known to
    /// cover another only if they are equal.
    pub fn covers(&self, pattern: &Pattern) -> bool {
        let inside = |path: &str| self.contains(&RepoPath::from_git(path));
        let folder = pattern.as_str().split(['*', '?']).next().and_then(|s| s.rsplit_once('/'));
        let is_below = |own: &Pattern| {
            own.literal().is_some()
                && folder.is_some_and(|(f, _)| own.matches(&RepoPath::from_git(f)))
        };
        pattern.literal().is_some_and(inside)
            || self.patterns.iter().any(|own| own == pattern || is_below(own))
    }

    /// A copy without the patterns that `other` covers.
    pub fn without(&self, other: &Self) -> Self {
        if !self.patterns.iter().any(|pattern| other.covers(pattern)) {
            return self.clone();
        }
        Self::new(self.patterns.iter().filter(|pattern| !other.covers(pattern)).cloned().collect())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.globs().any(|ours| other.globs().any(|theirs| ours.intersects(theirs)))
    }

    pub(crate) fn globs(&self) -> impl Iterator<Item = &Glob> {
        self.patterns.iter().map(Pattern::glob).chain(&self.implied)
    }
}

impl From<Vec<Pattern>> for Scope {
    fn from(patterns: Vec<Pattern>) -> Self {
        Self::new(patterns)
    }
}

impl From<Scope> for Vec<Pattern> {
    fn from(scope: Scope) -> Self {
        scope.patterns
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.patterns.fmt(f)
    }
}
