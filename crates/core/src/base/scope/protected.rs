//! The files that only the user can let a worker change.

use super::{Pattern, SETTINGS_FILE};
use crate::base::path::RepoPath;

/// The project's `core` files, and its settings.
#[derive(Clone, Copy)]
pub struct Protected<'a>(pub &'a [Pattern]);

impl Protected<'_> {
    pub fn contains(self, path: &RepoPath) -> bool {
        path.as_str().eq_ignore_ascii_case(SETTINGS_FILE)
            || self.0.iter().any(|core| core.matches(path))
    }

    /// Whether granting the pattern would grant one of them.
    pub fn overlaps(self, pattern: &Pattern) -> bool {
        pattern.literal().is_some_and(|path| path.eq_ignore_ascii_case(SETTINGS_FILE))
            || self.0.iter().any(|core| core.overlaps(pattern))
    }
}
