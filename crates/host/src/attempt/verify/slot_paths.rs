//! Rejects work that refers to files which exist only in a slot.
//!
//! The sandbox keeps checks in the clean checkout from reading such files. This module covers the
//! other cases: a check that only tests whether a file exists, work that no check exercises, and a
//! machine with no sandbox.

use camino::Utf8Path;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::text::{code, list_some};
use dualloop_gates::change::FileChange;

use super::pass::Pass;
use crate::sys::error::Result;

impl Pass<'_> {
    pub(super) fn refuse_paths_into_slots(&mut self, texts: &[FileChange]) -> Result<()> {
        let (layout, repo) = (&self.context.project.layout, &self.context.project.repo);
        let folders = [layout.checkouts(), layout.temporary().to_owned()];
        let real = folders.iter().flat_map(|folder| folder.canonicalize_utf8());
        let folders: Vec<_> =
            folders.iter().cloned().chain(real).map(|f| format!("{f}/")).collect();

        let names_a_file = |text: &&FileChange| {
            let new = text.new.as_deref().unwrap_or_default();
            let starts = folders.iter().flat_map(|folder| new.match_indices(folder));
            let mut paths = starts.map(|(at, folder)| {
                let rest = &new[at + folder.len()..];
                let end = rest.find(|c: char| c.is_whitespace() || "\"'`,;:<>()[]".contains(c));
                Utf8Path::new(folder).join(&rest[..end.unwrap_or(rest.len())])
            });
            paths.any(|path| path.is_file() && !path.iter().any(|name| name == ".git"))
        };
        let mut culprits: Vec<_> =
            texts.iter().filter(names_a_file).map(|t| t.path.clone()).collect();
        for change in &self.changes {
            let Some(link) = change.new.as_ref().filter(|e| !e.is_file() && !e.is_submodule())
            else {
                continue;
            };
            let target = String::from_utf8_lossy(&repo.contents(&link.id)?).into_owned();
            if target.contains("../slot-") || folders.iter().any(|f| target.starts_with(f)) {
                culprits.push(change.path.name());
            }
        }
        if !culprits.is_empty() {
            let message = format!(
                "A path into the slot, which no clone will have, is in {}. Use a path from the \
                 repository's root, to a file that is committed or that the build makes.",
                list_some(culprits.iter().map(|path| code(path.as_str())), 10)
            );
            self.findings.push(Finding::new(Gate::Scope, Severity::Moderate, message));
        }
        Ok(())
    }
}
