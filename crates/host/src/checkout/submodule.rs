//! Submodules in a checkout, filled from the user's copies with no network.
//!
//! Each is a checkout of its own, nested in this one.

use std::collections::BTreeSet;
use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_gates::cleanup::scope::SubmoduleEdits;

use super::provision::Provisioned;
use super::{Checkout, StandIn};
use crate::git::GitPath;
use crate::sys::error::Result;
use crate::sys::files;

const NOTES: &str = "submodules.json";

impl Checkout {
    /// The paths of the submodules, as of the latest reset.
    pub(super) fn submodule_paths(&self) -> BTreeSet<RepoPath> {
        let notes = std::fs::read(self.private.join(NOTES)).unwrap_or_default();
        serde_json::from_slice(&notes).unwrap_or_default()
    }

    pub(super) fn check_out_submodules(&self, commit: &ObjectId) -> Result<()> {
        if !self.repo.has(&format!("{commit}:.gitmodules"))? {
            return files::remove(self.private.join(NOTES));
        }
        let mut paths = BTreeSet::new();
        for (path, entry) in self.repo.entries(commit)? {
            if !entry.is_submodule() {
                continue;
            }
            if let Some(mut nested) = self.nested(&path.name())? {
                nested.repo.require_recorded(&entry.id)?;
                nested.reset(&entry.id)?;
            } else {
                // `git clean` does not look inside a submodule.
                for left in self.left_in_uninitialised(&path.name()) {
                    files::remove(self.files.join(left.as_str()))?;
                }
            }
            paths.insert(path.name());
        }
        files::replace_json(&self.private.join(NOTES), &paths)
    }

    /// What was written inside submodules. The next reset undoes it.
    pub(crate) fn submodule_edits(&mut self) -> Result<SubmoduleEdits> {
        let mut edits = SubmoduleEdits::default();
        for path in self.submodule_paths() {
            if !files::is_folder(self.files.join(path.as_str())) {
                edits.changed.push(path);
            } else if let Some(mut nested) = self.nested(&path)? {
                let inner = nested.submodule_edits()?;
                let list = |which| {
                    let listed =
                        nested.git(&["ls-files", "-z", "--exclude-standard", which]).paths();
                    listed.map(|paths| paths.iter().map(GitPath::name).collect::<Vec<_>>())
                };
                let outer = |inner: RepoPath| RepoPath::from_git(format!("{path}/{inner}"));
                edits
                    .changed
                    .extend(list("--modified")?.into_iter().chain(inner.changed).map(outer));
                edits.new.extend(list("--others")?.into_iter().chain(inner.new).map(outer));
            } else {
                edits.new.extend(self.left_in_uninitialised(&path));
            }
        }
        if !edits.changed.is_empty() || !edits.new.is_empty() {
            self.pristine = None;
        }
        Ok(edits)
    }

    /// The files in a submodule that we left empty, unless a `setup` has cloned it there.
    fn left_in_uninitialised(&self, submodule: &RepoPath) -> Vec<RepoPath> {
        let (mut left, mut pending) = (Vec::new(), vec![submodule.clone()]);
        if files::exists(self.files.join(submodule.as_str()).join(".git")) {
            return left;
        }
        while let Some(path) = pending.pop() {
            let place = self.files.join(path.as_str());
            if files::is_folder(&place) {
                let entries = place.read_dir_utf8().into_iter().flatten().flatten();
                pending.extend(
                    entries.map(|e| RepoPath::from_git(format!("{path}/{}", e.file_name()))),
                );
            } else {
                left.push(path);
            }
        }
        left
    }

    /// The checkout of the submodule at `path`. `None` if the user has not checked it out either.
    fn nested(&self, path: &RepoPath) -> Result<Option<Self>> {
        let Some(repo) = self.repo.submodule(path)?.map(Arc::new) else { return Ok(None) };
        Ok(Some(Self {
            temporary: self.temporary.clone(),
            stand_in: Arc::new(StandIn::new(&repo, "main")?),
            repo,
            config: Arc::clone(&self.config),
            cancel: self.cancel.clone(),
            number: self.number,
            purpose: self.purpose.clone(),
            files: self.files.join(path.as_str()),
            private: self.private.join("modules").join(path.as_str()),
            outside: self.outside.clone(),
            provisioned: Provisioned::default(),
            services: Vec::new(),
            isolation: None,
            failed: [].into(),
            pristine: None,
            prepared: self.prepared,
            shown: None,
            visit: None,
        }))
    }
}
