//! Decides whether an attempt's checks can be left to the merge queue, or must run in its slot.

use std::collections::BTreeSet;

use dualloop_core::base::finding::Finding;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_snapshot;
use dualloop_core::config::Reviewer;
use dualloop_gates::change::{Diff, FileChange};
use dualloop_gates::cleanup::junk;
use dualloop_gates::gate::adds_suppression;
use dualloop_gates::reports::may_write;
use dualloop_gates::syntax::is_source;
use dualloop_gates::test_side::is_test_code;

use super::pass::Pass;
use crate::sys::sync::locked;

/// How many lines at the top of a file may say that it is generated.
const HEADER_LINES: usize = 5;

impl Pass<'_> {
    /// Whether nothing has to know the checks' results before the work joins the merge queue.
    pub(super) fn can_defer_checks(&self, diff: &Diff) -> bool {
        let (settings, packet) = (&self.context.project.settings, &self.progress.packet);
        // A reviewer and the user are asked only about work that has passed.
        let is_judged = settings.review.covers(packet) && settings.reviewer != Reviewer::None
            || !self.asked.is_empty();
        let needs_own_tree =
            packet.prove || packet.corrects.is_some() || !packet.hidden_checks.is_empty();
        !(is_judged
            || needs_own_tree
            || self.context.run.rules.follows_skill
            || self.findings.iter().any(Finding::rejects)
            || adds_suppression(diff)
            || self.may_be_changed_by_checks(diff))
    }

    /// Whether the checks may write snapshots that belong in the work, or may have written one of
    /// its files.
    fn may_be_changed_by_checks(&self, diff: &Diff) -> bool {
        let project = &self.context.project.settings.project;
        let commands =
            [&project.setup, &project.checks, &project.lint, &self.progress.packet.checks];
        if !commands.into_iter().flatten().any(|command| may_write(command)) {
            return false;
        }
        let (unnamed, seen) =
            (self.unnamed_files(), locked(&self.context.checks.config.by_products).seen.clone());
        let is_suspect = |file: &FileChange| match unnamed.contains(&file.path) {
            true if self.may_be_generated(file, &seen) => true,
            _ => is_test_code(&file.path) && file.new_text().to_lowercase().contains("snapshot"),
        };
        let keeps_snapshots = || {
            let files = self.context.project.repo.entries(&self.work.base).ok();
            files.is_none_or(|files| files.iter().any(|(path, _)| is_snapshot(&path.name())))
        };
        let adds_tests = diff.entries.iter().any(|it| it.old.is_none() && is_test_code(&it.path));
        diff.texts.iter().any(is_suspect) || adds_tests && keeps_snapshots()
    }

    fn may_be_generated(&self, file: &FileChange, seen: &BTreeSet<RepoPath>) -> bool {
        let (path, mut header) = (&file.path, file.new_text().lines().take(HEADER_LINES));
        // A compiler may write `a.js` beside `a.ts`.
        let has_source = |stem: &str| {
            let exists =
                |end| self.context.project.repo.has(&format!("{}:{stem}.{end}", self.work.commit));
            ["ts", "tsx", "proto", "pyx", "y", "l", "in"]
                .into_iter()
                .any(|end| format!("{stem}.{end}") != path.as_str() && exists(end).unwrap_or(true))
        };
        !is_source(path)
            || junk::build_folder(path).is_some()
            || junk::is_within(path, seen)
            || junk::looks_like_scratch(path)
            || header.any(|line| line.to_lowercase().contains("generated"))
            || path
                .as_str()
                .rsplit_once('.')
                .is_some_and(|(stem, _)| has_source(stem.trim_end_matches(".d")))
    }
}
