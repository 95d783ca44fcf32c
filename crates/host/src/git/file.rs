//! Reads and stores one tracked file, so that whatever is not edited stays the same.

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;

use super::Repo;
use super::objects::TreeEntry;
use crate::sys::error::Result;

impl Repo {
    /// Whether the user's index has this path.
    pub(crate) fn tracks(&self, path: &RepoPath) -> Result<bool> {
        Ok(!self.git(&["ls-files", "--", path.as_str()]).bytes()?.is_empty())
    }

    pub(crate) fn entry(&self, commit: &ObjectId, path: &RepoPath) -> Result<Option<TreeEntry>> {
        let listed = self.git(&["ls-tree", commit.as_str(), "--", path.as_str()]).text()?;
        let [mode, _kind, id, ..] = listed.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        Ok(ObjectId::parse(id).map(|id| TreeEntry { mode: mode.into(), id }))
    }

    /// The file's content as it is stored. If a filter such as LFS applies, the filtered content
    /// instead.
    pub(crate) fn read_file(&self, path: &RepoPath, entry: &TreeEntry) -> Result<Vec<u8>> {
        if !self.is_filtered(path)? {
            return self.contents(&entry.id);
        }
        self.git(&["cat-file", "--filters", "--path", path.as_str(), entry.id.as_str()]).bytes()
    }

    /// The reverse of [`Self::read_file`]. It keeps the mode of `old`.
    pub(crate) fn write_file(
        &self,
        path: &RepoPath,
        old: Option<&TreeEntry>,
        content: &[u8],
    ) -> Result<TreeEntry> {
        let how =
            if self.is_filtered(path)? { format!("--path={path}") } else { "--no-filters".into() };
        let id = self.git(&["hash-object", "-w", &how, "--stdin"]).input(content).id()?;
        Ok(TreeEntry { mode: old.map_or("100644", |old| &old.mode).into(), id })
    }

    fn is_filtered(&self, path: &RepoPath) -> Result<bool> {
        let answer = self.git(&["check-attr", "filter", "--", path.as_str()]).text()?;
        Ok(!answer.ends_with(": unspecified") && !answer.ends_with(": unset"))
    }
}
