//! Takes what the packet does not own out of its work, and applies the project's `fix` commands.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Work;
use dualloop_core::text::{code, list_some};
use dualloop_gates::cleanup::scope;

use super::pass::Pass;
use crate::git::Change;
use crate::store::project::Project;
use crate::sys::error::Result;

impl Pass<'_> {
    /// The work without those of its changes.
    pub(super) fn undo(&self, changes: &[&Change]) -> Result<Work> {
        let Project { repo, layout, .. } = self.context.project;
        let index = layout.checkout_notes().join(format!("undo-{}", self.progress.number));
        repo.undo(&self.work, changes, &index)
    }

    /// A worker that ticked the list could tick off the work of others.
    fn is_list(&self, path: &RepoPath) -> bool {
        self.context.run.list.as_deref() == Some(path.as_str())
            && !self.progress.packet.files.names(path)
    }

    pub(super) fn owns(&self, path: &RepoPath) -> bool {
        self.progress.packet.files.contains(path)
            && !self.is_list(path)
            && self
                .context
                .run
                .permissions
                .as_ref()
                .is_none_or(|permissions| permissions.allow(path))
    }

    /// Puts back whatever lies outside the packet's files, and says what that was.
    pub(super) fn undo_out_of_scope(&mut self) -> Result<Vec<Finding>> {
        let is_list = |path: &RepoPath| self.is_list(path);
        let strays: Vec<_> = self.changes.iter().filter(|c| !self.owns(&c.path.name())).collect();
        if strays.is_empty() {
            return Ok(Vec::new());
        }
        let names = |tracked: bool| -> Vec<_> {
            let paths = strays.iter().filter(|c| c.old.is_some() == tracked).map(|c| c.path.name());
            paths.filter(|path| !is_list(path)).collect()
        };
        let mut findings = scope::strays(&names(true), &names(false));
        findings.extend(strays.iter().map(|c| c.path.name()).find(is_list).map(scope::ticked));
        self.adopt(self.undo(&strays)?)?;
        Ok(findings)
    }

    pub(super) fn fix_style(&mut self) -> Result<()> {
        let Project { settings, repo, .. } = self.context.project;
        for command in &settings.project.fix {
            self.show(command);
            let ran = self.slot.run(command)?;
            if !ran.passed() {
                let finding =
                    Finding::new(Gate::Style, Severity::Minor, format!("{}.", ran.account()));
                self.findings.push(finding.with_evidence(ran.transcript()));
            }
        }
        let before = self.work.commit.clone();
        let Some(fixed) = self.slot.snapshot(&self.work.base)? else { return Ok(()) };
        self.adopt(fixed)?;
        // A formatter goes over the whole project, and the rest of that is not the worker's doing.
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
