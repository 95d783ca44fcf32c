//! The change that is verified, and how its files are read.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::finding::SourceLine;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::encoding;
use similar::{Algorithm, DiffTag, capture_diff};

use crate::secrets::Secret;
use crate::syntax::is_source;

/// The size limit for text files that the gates read. Several copies of each are held in memory.
const MAX_TEXT_BYTES: u64 = 64 << 20;
/// How many lines are compared in order to quote a difference. The work grows with their square.
const MAX_DIFFED_LINES: usize = 2_000;

/// What the gates need from git.
pub trait Repository {
    type Error;

    /// The paths that differ between two commits. A move is a deletion and an addition.
    fn entries(&mut self, base: &ObjectId, commit: &ObjectId) -> Result<Vec<Entry>, Self::Error>;
    fn read(&mut self, blob: &ObjectId) -> Result<Vec<u8>, Self::Error>;
    /// Reads enough of a blob's start to tell whether it is text.
    fn read_start(&mut self, blob: &ObjectId) -> Result<Vec<u8>, Self::Error>;
    /// Whether that commit exists and has that path. The empty path is its root.
    fn exists(&mut self, commit: &ObjectId, path: &str) -> Result<bool, Self::Error>;
    /// That file's content, if it is text.
    fn text(&mut self, commit: &ObjectId, path: &RepoPath) -> Result<Option<String>, Self::Error>;
    fn paths(&mut self, commit: &ObjectId) -> Result<Vec<RepoPath>, Self::Error>;
    /// The text files that hold any of the needles, each of which is part of one line. Only paths
    /// that have one of the words `in_path`, in any case, are searched, if there are such words.
    fn files_with(
        &mut self,
        commit: &ObjectId,
        needles: &[&str],
        in_path: &[&str],
    ) -> Result<Vec<RepoPath>, Self::Error>;
    /// Makes a commit with these versions of the change's [entries](Self::entries), in their order.
    /// `None` if a file and a folder would have the same path.
    fn mix(
        &mut self,
        change: &Change,
        versions: &[Version],
    ) -> Result<Option<ObjectId>, Self::Error>;
    /// The user's secrets and the private keys that the change adds, each with its file's path.
    fn added_secrets(&mut self, change: &Change) -> Result<Vec<(RepoPath, Secret)>, Self::Error>;
}

/// The difference between two commits.
pub struct Change {
    pub base: ObjectId,
    pub commit: ObjectId,
    diff: OnceCell<Diff>,
}

/// One changed path, before and after. A side is `None` where the path does not exist.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: RepoPath,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

#[derive(Clone, Debug)]
pub struct Blob {
    pub id: ObjectId,
    /// The size in bytes. `None` for a link or a submodule.
    pub size: Option<u64>,
}

/// One text file, before and after. A side is `None` where the file is absent or not text.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: RepoPath,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl FileChange {
    pub(crate) fn old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    pub fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }

    /// The lines that it removes, each group followed by those that take its place.
    pub(crate) fn replaced_lines(&self) -> Vec<SourceLine> {
        let (old, new): (Vec<_>, Vec<_>) =
            (self.old_text().lines().collect(), self.new_text().lines().collect());
        let (in_old, in_new) = (BTreeSet::from_iter(&old), BTreeSet::from_iter(&new));
        let Some(first) = old.iter().position(|line| !in_new.contains(line)) else {
            return Vec::new();
        };
        let end = |lines: &[&str]| lines.len().min(first + MAX_DIFFED_LINES);
        let ranges = (0..end(&old), 0..end(&new));
        let (mut lines, text) = (Vec::new(), |line: &&str| !line.trim().is_empty());
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let steps = capture_diff(
            Algorithm::Myers,
            &old,
            start..ranges.0.end,
            &new,
            start..ranges.1.end.max(start),
        );
        for step in steps.iter().filter(|it| matches!(it.tag(), DiffTag::Delete | DiffTag::Replace))
        {
            let gone = step.old_range().filter(|&at| text(&old[at]) && !in_new.contains(&old[at]));
            lines.extend(gone.map(|at| SourceLine::old(&self.path, at + 1, old[at])));
            let added = step.new_range().filter(|&at| text(&new[at]) && !in_old.contains(&new[at]));
            lines.extend(added.map(|at| SourceLine::new(&self.path, at + 1, new[at])));
        }
        lines
    }
}

/// The version of a changed file to use when either the code or the tests are reverted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Old,
    New,
    /// This text, for a file that holds both code and tests.
    Mixed(String),
}

/// The changed paths and their contents.
pub struct Diff {
    pub entries: Vec<Entry>,
    /// The text of each entry, in the same order.
    pub texts: Vec<FileChange>,
    /// The text files that are too large to read.
    pub(crate) oversized: Vec<RepoPath>,
    /// The files whose new content is the old content of a changed file.
    pub(crate) moved: BTreeSet<RepoPath>,
}

enum Content {
    Text(String),
    /// Absent, a link, or binary.
    NoText,
    TooLarge,
}

impl Change {
    pub fn new(base: &ObjectId, commit: &ObjectId) -> Self {
        Self { base: base.clone(), commit: commit.clone(), diff: OnceCell::new() }
    }

    /// Returns the change's diff, which is read on the first call and then cached.
    pub fn diff<R: Repository>(&self, repo: &mut R) -> Result<&Diff, R::Error> {
        if let Some(diff) = self.diff.get() {
            return Ok(diff);
        }
        let diff = Diff::read(repo.entries(&self.base, &self.commit)?, repo)?;
        Ok(self.diff.get_or_init(|| diff))
    }
}

impl Diff {
    fn read<R: Repository>(entries: Vec<Entry>, repo: &mut R) -> Result<Self, R::Error> {
        let old_ids: BTreeSet<_> = entries.iter().flat_map(|it| &it.old).map(|it| &it.id).collect();
        let (mut texts, mut oversized, mut moved) = (Vec::new(), Vec::new(), BTreeSet::new());
        for Entry { path, old, new } in &entries {
            let before = content(repo, old.as_ref(), is_source(path))?;
            // A text file stays text, so it cannot evade the gates by gaining binary bytes.
            let was_text = is_source(path) || !matches!(before, Content::NoText);
            let after = content(repo, new.as_ref(), was_text)?;
            let is_moved = new.as_ref().is_some_and(|new| old_ids.contains(&new.id));
            let is_oversized = matches!(after, Content::TooLarge) && !is_moved
                || matches!(before, Content::TooLarge) && new.is_some();
            moved.extend(is_moved.then(|| path.clone()));
            oversized.extend(is_oversized.then(|| path.clone()));
            let [old, new] = [before, after].map(|content| match content {
                Content::Text(text) => Some(text),
                Content::NoText | Content::TooLarge => None,
            });
            texts.push(FileChange { path: path.clone(), old, new });
        }
        Ok(Self { entries, texts, oversized, moved })
    }
}

fn content<R: Repository>(
    repo: &mut R,
    blob: Option<&Blob>,
    is_text: bool,
) -> Result<Content, R::Error> {
    let Some(Blob { id, size: Some(size) }) = blob else { return Ok(Content::NoText) };
    Ok(if *size <= MAX_TEXT_BYTES {
        encoding::readable(&repo.read(id)?, is_text).map_or(Content::NoText, Content::Text)
    } else {
        encoding::readable(&repo.read_start(id)?, is_text)
            .map_or(Content::NoText, |_| Content::TooLarge)
    })
}

/// Decrements a count if it is above zero. Returns whether it did.
pub(crate) fn take_one(left: Option<&mut usize>) -> bool {
    left.filter(|left| **left > 0).map(|left| *left -= 1).is_some()
}

/// A multiset, for telling what a change has added from what it has only moved.
pub(crate) struct Multiset<T>(BTreeMap<T, usize>);

impl<T: Ord> Multiset<T> {
    pub(crate) fn of(items: impl Iterator<Item = T>) -> Self {
        let mut counts = BTreeMap::new();
        items.for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }

    pub(crate) fn take(&mut self, item: &T) -> bool {
        take_one(self.0.get_mut(item))
    }
}
