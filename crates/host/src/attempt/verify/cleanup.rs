//! Reverts changes outside the packet's scope, and applies the project's `fix` commands.

use std::collections::BTreeSet;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::{Protected, Scope};
use dualloop_core::run::event::Work;
use dualloop_core::text::{code, list_some};
use dualloop_gates::cleanup::{scope, scratch};

use super::pass::Pass;
use crate::git::TreeChange;
use crate::store::project::Project;
use crate::sys::error::Result;

/// The files beyond its own that an open packet's worker has changed.
#[derive(Default)]
pub(super) struct Taken {
    paths: BTreeSet<RepoPath>,
    /// The same, with their lock files and snapshots.
    scope: Scope,
}

impl Pass<'_> {
    /// Lets an open packet own the free files that its worker has changed, and leaves out scratch.
    /// It is done once, so that what a formatter or a hook changes elsewhere is still put back.
    pub(super) fn take_free_files(&mut self) -> Result<()> {
        let packet = &self.progress.packet;
        if !packet.is_open() {
            return Ok(());
        }
        let unlisted = self.changes.iter().filter(|it| !self.is_listed(&it.path.name()));
        let (scratch, changes): (Vec<_>, Vec<_>) = unlisted
            .partition(|it| it.old.is_none() && scratch::is_scratch(&it.path.name(), &packet.task));
        let is_free = |path: &RepoPath| {
            !self.is_protected(path) && self.context.run.plan_file.as_ref() != Some(path)
        };
        let paths: BTreeSet<_> = changes.iter().map(|it| it.path.name()).filter(is_free).collect();
        let scope = Scope::new(paths.iter().flat_map(|path| path.as_str().parse()).collect());
        let names: Vec<_> = scratch.iter().map(|it| it.path.name()).collect();
        if let Some(finding) = scratch::left_out(&names) {
            self.set_work(self.undo(&scratch)?)?;
            self.findings.push(finding);
        }
        self.taken = Taken { paths, scope };
        Ok(())
    }

    /// Whether one of the packet's patterns selects the file, other than the `**` that a task gets
    /// when it names none.
    fn is_listed(&self, path: &RepoPath) -> bool {
        let mut patterns = self.progress.packet.files.patterns().iter();
        patterns.any(|pattern| pattern.as_str() != "**" && pattern.matches(path))
    }

    fn is_protected(&self, path: &RepoPath) -> bool {
        Protected(&self.context.project.settings.project.core).contains(path)
    }

    /// Returns the work with `changes` reverted.
    pub(super) fn undo(&self, changes: &[&TreeChange]) -> Result<Work> {
        let Project { repo, layout, .. } = self.context.project;
        let index = layout.checkout_metadata().join(format!("undo-{}", self.progress.number));
        repo.undo(&self.work, changes, &index)
    }

    /// Whether `path` is the run's task list, and the packet does not name it. A worker that could
    /// edit the list could tick off the work of others.
    fn is_task_list(&self, path: &RepoPath) -> bool {
        self.context.run.list.as_deref() == Some(path.as_str())
            && !self.progress.packet.files.names(path)
    }

    pub(super) fn owns(&self, path: &RepoPath) -> bool {
        let (packet, Taken { paths, scope }) = (&self.progress.packet, &self.taken);
        let is_barred = packet.is_open() && self.is_protected(path) && !self.is_listed(path);
        (packet.files.contains(path) || paths.contains(path) || scope.contains(path))
            && !is_barred
            && !self.is_task_list(path)
            && self
                .context
                .run
                .permissions
                .as_ref()
                .is_none_or(|permissions| permissions.allow(path))
    }

    /// Reverts the changes outside the packet's files, and returns findings that list them.
    pub(super) fn undo_out_of_scope(&mut self) -> Result<Vec<Finding>> {
        let is_task_list = |path: &RepoPath| self.is_task_list(path);
        let outside: Vec<_> = self.changes.iter().filter(|c| !self.owns(&c.path.name())).collect();
        if outside.is_empty() {
            return Ok(Vec::new());
        }
        let names = |tracked: bool| -> Vec<_> {
            let paths =
                outside.iter().filter(|c| c.old.is_some() == tracked).map(|c| c.path.name());
            paths.filter(|path| !is_task_list(path)).collect()
        };
        let mut findings = scope::out_of_scope(&names(true), &names(false));
        findings
            .extend(outside.iter().map(|c| c.path.name()).find(is_task_list).map(scope::ticked));
        self.set_work(self.undo(&outside)?)?;
        Ok(findings)
    }

    pub(super) fn fix_style(&mut self) -> Result<()> {
        let Project { settings, repo, .. } = self.context.project;
        for command in &settings.project.fix {
            self.show(command);
            let output = self.slot.run(command)?;
            if !output.passed() {
                let finding =
                    Finding::new(Gate::Style, Severity::Minor, format!("{}.", output.describe()));
                self.findings.push(finding.with_evidence(output.transcript()));
            }
        }
        let before = self.work.commit.clone();
        let Some(fixed) = self.slot.snapshot(&self.work.base)? else { return Ok(()) };
        self.set_work(fixed)?;
        // A formatter covers the whole project. The worker is not blamed for its other changes.
        self.undo_out_of_scope()?;
        self.drop_scratch_since(&before)?;
        let touched = repo.changes(&before, &self.work.commit)?;
        if !touched.is_empty() {
            let names = list_some(touched.iter().map(|c| code(c.path.name().as_str())), 10);
            let message = format!("The project's `fix` commands changed {names}.");
            self.findings.push(Finding::new(Gate::Style, Severity::Minor, message));
        }
        Ok(())
    }
}
