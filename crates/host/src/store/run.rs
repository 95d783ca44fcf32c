//! What an effect needs to know of its run.

use std::sync::{Arc, OnceLock};

use camino::Utf8Path;
use dualloop_core::base::id::{ObjectId, RunId};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::trailer::TASK_TRAILER;
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::run::event::Target;
use dualloop_core::run::kind::Rules;
use dualloop_core::run::state::State;
use dualloop_core::text::one_line;

use super::activity::Reporter;
use crate::git::{Repo, RunRefs};
use crate::sys::error::Result;

const MAX_SUBJECTS: &str = "--max-count=10";

/// The facts about a run that hold for a whole session.
pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) rules: Rules,
    pub(crate) target: Target,
    pub(crate) refs: RunRefs,
    /// The task permissions, if this is a scheduled task's run.
    pub(crate) permissions: Option<TaskPermissions>,
    /// The plan's task list, which the supervisor ticks.
    pub(crate) list: Option<String>,
    /// The plan's file, if it lies in the repository.
    pub(crate) plan_file: Option<RepoPath>,
    /// The guidance for a replayed packet, in place of the guidance file and the lessons.
    pub(crate) guidance: Option<String>,
    pub(crate) reporter: Arc<Reporter>,
    base: ObjectId,
    subjects: OnceLock<Vec<String>>,
}

impl Run {
    pub(crate) fn of(state: &State, root: &Utf8Path) -> Self {
        let inside = |path: &String| {
            Some(RepoPath::from_git(Utf8Path::new(path).strip_prefix(root).ok()?.as_str()))
        };
        let policy = &state.session.policy;
        Self {
            id: state.run.clone(),
            rules: state.rules,
            target: state.target.clone(),
            refs: RunRefs::new(&state.run),
            permissions: policy.task.clone(),
            list: state.plan.list.clone(),
            plan_file: state.source.as_ref().and_then(inside),
            guidance: policy.replay.as_ref().map(|replay| replay.guidance.clone()),
            reporter: Arc::default(),
            base: state.branch.base.clone(),
            subjects: OnceLock::new(),
        }
    }

    /// The subjects of the latest commits before the session, newest first. Merges and our own
    /// commits are left out, since they do not show the project's style.
    pub(crate) fn recent_subjects(&self, repo: &Repo) -> Result<&[String]> {
        if let Some(subjects) = self.subjects.get() {
            return Ok(subjects);
        }
        let ours = format!("--grep=^{TASK_TRAILER}: ");
        let log = ["rev-list", "--no-commit-header", "--format=%s", "--no-merges", "--invert-grep"];
        let log = repo.git(&log).args([
            &ours,
            MAX_SUBJECTS,
            "--ignore-missing",
            self.base.as_str(),
            "--",
        ]);
        let subjects =
            String::from_utf8_lossy(&log.bytes()?).lines().map(|it| one_line(it, 100)).collect();
        Ok(self.subjects.get_or_init(|| subjects))
    }
}
