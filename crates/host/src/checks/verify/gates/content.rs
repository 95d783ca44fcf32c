//! The gates that read what the work would commit.

use std::collections::BTreeSet;

use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::encoding;
use dualloop_gates::cleanup::junk::{self, LARGE_FILE_BYTES};
use dualloop_gates::gate::{self, FileChange, rules, snapshots, stubs};
use dualloop_gates::tamper;
use dualloop_gates::test_side::is_source;

use super::Audit;
use crate::checks::secrets::Secrets;
use crate::git::{Change, TreeEntry};
use crate::sys::error::Result;

/// A text is held in memory, several times over.
const MAX_TEXT_BYTES: u64 = 64 << 20;

enum Content {
    Text(String),
    /// Absent, a link, or binary.
    NoText,
    TooLarge,
}

/// The changed files, in the order of the changes.
pub(super) struct Texts {
    pub(super) changes: Vec<FileChange>,
    unread: Vec<RepoPath>,
}

impl Audit<'_> {
    pub(super) fn texts(&self) -> Result<Texts> {
        let mut texts = Texts { changes: Vec::new(), unread: Vec::new() };
        let had = self.old_contents();
        for Change { path, old, new } in &self.changes {
            let path = path.name();
            let old = self.content(old.as_ref(), is_source(&path))?;
            // A text does not escape by gaining bytes that make it look binary.
            let was_text = is_source(&path) || !matches!(old, Content::NoText);
            let is_moved = new.as_ref().is_some_and(|new| had.contains(new.id.as_str()));
            let new_content = self.content(new.as_ref(), was_text)?;
            let is_unread = matches!(new_content, Content::TooLarge) && !is_moved
                || matches!(old, Content::TooLarge) && new.is_some();
            texts.unread.extend(is_unread.then(|| path.clone()));
            let [old, new] = [old, new_content].map(|content| match content {
                Content::Text(text) => Some(text),
                Content::NoText | Content::TooLarge => None,
            });
            texts.changes.push(FileChange { path, old, new });
        }
        Ok(texts)
    }

    fn content(&self, entry: Option<&TreeEntry>, is_text: bool) -> Result<Content> {
        let repo = &self.workshop.repo;
        let Some(entry) = entry.filter(|entry| entry.is_file()) else { return Ok(Content::NoText) };
        if repo.size_of(&entry.id)? <= MAX_TEXT_BYTES {
            let text = encoding::readable(&repo.contents(&entry.id)?, is_text);
            return Ok(text.map_or(Content::NoText, Content::Text));
        }
        let mut starts_as_text = None;
        repo.stream(&entry.id, &mut |piece| {
            starts_as_text.get_or_insert_with(|| encoding::readable(piece, is_text).is_some());
        })?;
        Ok(if starts_as_text == Some(false) { Content::NoText } else { Content::TooLarge })
    }

    fn old_contents(&self) -> BTreeSet<&str> {
        self.changes.iter().filter_map(|change| Some(change.old.as_ref()?.id.as_str())).collect()
    }

    pub(super) fn read_changes(&mut self, Texts { changes, unread }: &Texts) -> Result<()> {
        let allows = |allowance| self.progress.packet.allow.contains(&allowance);
        let mut findings = Vec::new();
        findings.extend(match allows(Allowance::Stubs) {
            true => stubs::unresolved(changes),
            false => stubs::audit(changes),
        });
        if !allows(Allowance::TestChanges) {
            findings.extend(tamper::audit(changes));
            findings.extend(snapshots::audit(changes, &self.binaries_gone(changes)));
        }
        let project_rules = self.workshop.settings.rules.iter();
        findings.extend(project_rules.filter_map(|rule| rules::audit(rule, changes)));
        findings.extend(gate::unread(unread, allows(Allowance::LargeFiles)));
        if !allows(Allowance::LargeFiles) {
            findings.extend(junk::too_large(&self.large_files()?));
        }
        if !allows(Allowance::Secrets) {
            findings.extend(Secrets::new(self.workshop, &self.work.base).audit(&self.changes)?);
        }
        self.findings.extend(findings);
        Ok(())
    }

    /// The files whose old content was no text, and is in none of the changed files now.
    fn binaries_gone(&self, texts: &[FileChange]) -> Vec<RepoPath> {
        let kept: BTreeSet<_> =
            self.changes.iter().filter_map(|it| Some(&it.new.as_ref()?.id)).collect();
        let is_gone = |(change, text): &(&Change, &FileChange)| {
            text.old.is_none() && change.old.as_ref().is_some_and(|old| !kept.contains(&old.id))
        };
        self.changes.iter().zip(texts).filter(is_gone).map(|(_, text)| text.path.clone()).collect()
    }

    /// Those that the work has made large, and has not only moved.
    fn large_files(&self) -> Result<Vec<(RepoPath, u64)>> {
        let size = |entry: &Option<TreeEntry>| match entry {
            Some(entry) if entry.is_file() => self.workshop.repo.size_of(&entry.id),
            Some(_) | None => Ok(0),
        };
        let (had, mut large) = (self.old_contents(), Vec::new());
        for Change { path, old, new } in &self.changes {
            let bytes = size(new)?;
            let is_moved = new.as_ref().is_some_and(|new| had.contains(new.id.as_str()));
            if bytes > LARGE_FILE_BYTES && !is_moved && size(old)? <= LARGE_FILE_BYTES {
                large.push((path.name(), bytes));
            }
        }
        Ok(large)
    }
}
