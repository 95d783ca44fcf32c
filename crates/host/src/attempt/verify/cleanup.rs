//! Reverts changes outside the packet's scope, and applies the project's `fix` commands.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Work;
use dualloop_core::text::{code, list_some};
use dualloop_gates::cleanup::scope;

use super::pass::Pass;
use crate::git::TreeChange;
use crate::store::project::Project;
use crate::sys::error::Result;

impl Pass<'_> {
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
        self.progress.packet.files.contains(path)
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
