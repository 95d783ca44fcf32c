//! A known change, and whether another commit makes it or undoes it.

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::merged::{FileEdit, has_moved};

use super::objects::TreeEntry;
use super::{Repo, TreeChange};
use crate::sys::error::Result;

/// Two commits to compare, from and to: usually a commit's parent and the commit.
pub(super) type CommitPair<'a> = (&'a ObjectId, &'a ObjectId);

pub(super) struct Patch<'a> {
    repo: &'a Repo,
    pub(super) files: Vec<TreeChange>,
}

impl<'a> Patch<'a> {
    pub(super) fn new(repo: &'a Repo, (from, to): CommitPair) -> Result<Self> {
        Ok(Self { repo, files: repo.changes(from, to)? })
    }

    /// A patch of the same files that ends at their content in a later commit.
    pub(super) fn extended_to(&self, later: &ObjectId) -> Result<Self> {
        let mut files = Vec::new();
        for file in &self.files {
            let new = self.repo.entry_at(later, &file.path)?;
            files.extend((new != file.old).then(|| TreeChange { new, ..file.clone() }));
        }
        Ok(Self { repo: self.repo, files })
    }

    /// Whether each file is just as the patch left it.
    pub(super) fn is_intact_at(&self, commit: &ObjectId) -> Result<bool> {
        self.all(|file| Ok(self.repo.entry_at(commit, &file.path)? == file.new))
    }

    pub(super) fn is_touched_by(&self, (from, to): CommitPair) -> Result<bool> {
        Ok(!self.files.is_empty() && !self.is_alike_at(from, to)?)
    }

    pub(super) fn is_alike_at(&self, one: &ObjectId, other: &ObjectId) -> Result<bool> {
        let entry = |commit, file: &TreeChange| self.repo.entry_at(commit, &file.path);
        self.all(|file| Ok(entry(one, file)? == entry(other, file)?))
    }

    pub(super) fn is_made_by(&self, step: CommitPair) -> Result<bool> {
        self.all(|file| self.reaches(file, step, &file.new, |edit, change| edit.makes(change)))
    }

    pub(super) fn is_undone_by(&self, step: CommitPair) -> Result<bool> {
        self.all(|file| self.reaches(file, step, &file.old, |edit, change| edit.undoes(change)))
    }

    /// Whether the commit moved what it removed from these files into other files, as a rename
    /// does.
    pub(super) fn is_moved_by(&self, (from, to): CommitPair) -> Result<bool> {
        let is_ours = |edit: &TreeChange| self.files.iter().any(|file| file.path == edit.path);
        let (ours, others): (Vec<_>, Vec<_>) =
            self.repo.changes(from, to)?.into_iter().partition(is_ours);
        let deleted: Vec<_> = ours.into_iter().filter(|edit| edit.new.is_none()).collect();
        if deleted.iter().any(|gone| others.iter().any(|other| other.new == gone.old)) {
            return Ok(true);
        }
        let restore =
            |gone: &TreeChange| TreeChange { old: None, new: gone.old.clone(), ..gone.clone() };
        let taken: Vec<_> = deleted.iter().map(restore).chain(self.files.iter().cloned()).collect();
        let (taken, others) = (self.texts(&taken)?, self.texts(&others)?);
        let [taken, others] = [&taken, &others].map(|texts| {
            texts.iter().map(|(before, after)| FileEdit::new(before, after)).collect::<Vec<_>>()
        });
        Ok(has_moved(&taken, &others))
    }

    /// Whether `holds` is true of every file. False for an empty patch, which no commit can be
    /// shown to make or undo.
    fn all(&self, holds: impl Fn(&TreeChange) -> Result<bool>) -> Result<bool> {
        for file in &self.files {
            if !holds(file)? {
                return Ok(false);
            }
        }
        Ok(!self.files.is_empty())
    }

    fn reaches(
        &self,
        file: &TreeChange,
        (from, to): CommitPair,
        goal: &Option<TreeEntry>,
        by_lines: fn(&FileEdit, &FileEdit) -> bool,
    ) -> Result<bool> {
        let after = self.repo.entry_at(to, &file.path)?;
        if after == *goal || after.is_none() || goal.is_none() {
            return Ok(after == *goal);
        }
        let before = self.repo.entry_at(from, &file.path)?;
        let edit = self.text(&before)?.zip(self.text(&after)?);
        let change = self.text(&file.old)?.zip(self.text(&file.new)?);
        Ok(edit.zip(change).is_some_and(|((before, after), (old, new))| {
            by_lines(&FileEdit::new(&before, &after), &FileEdit::new(&old, &new))
        }))
    }

    /// The content of each text file, before and after.
    fn texts(&self, files: &[TreeChange]) -> Result<Vec<(String, String)>> {
        let mut texts = Vec::new();
        for file in files {
            texts.extend(self.text(&file.old)?.zip(self.text(&file.new)?));
        }
        Ok(texts)
    }

    fn text(&self, entry: &Option<TreeEntry>) -> Result<Option<String>> {
        entry.as_ref().map_or(Ok(Some(String::new())), |entry| self.repo.text(entry.id.as_str()))
    }
}
