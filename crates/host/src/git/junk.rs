//! Finds the new files that a tool generated, going by their names and by what the project commits.

use std::collections::BTreeSet;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_gates::cleanup::junk;

use super::Repo;
use crate::sys::error::Result;

impl Repo {
    /// The outermost files and folders of junk among the `new` files of a change to `base`.
    pub(crate) fn junk(
        &self,
        base: &ObjectId,
        new: &[RepoPath],
        deleted: &[RepoPath],
        scope: &Scope,
    ) -> Result<BTreeSet<RepoPath>> {
        let mut found = junk::among(new, scope);
        if !found.is_empty() {
            let tracked: Vec<_> = self.entries(base)?.iter().map(|(path, _)| path.name()).collect();
            found.retain(|junk| !junk.resembles_any(&tracked, deleted));
        }
        Ok(found.into_iter().map(|junk| junk.root).collect())
    }
}
