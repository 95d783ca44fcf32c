//! What an effect needs to know of its run.

use std::sync::Arc;

use dualloop_core::base::id::RunId;
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::run::event::Target;
use dualloop_core::run::kind::Rules;
use dualloop_core::run::state::State;

use super::activity::Reporter;
use crate::git::RunRefs;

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
    /// The guidance for a replayed packet, in place of the guidance file and the lessons.
    pub(crate) guidance: Option<String>,
    pub(crate) reporter: Arc<Reporter>,
}

impl Run {
    pub(crate) fn of(state: &State) -> Self {
        let policy = &state.session.policy;
        Self {
            id: state.run.clone(),
            rules: state.rules,
            target: state.target.clone(),
            refs: RunRefs::new(&state.run),
            permissions: policy.task.clone(),
            list: state.plan.list.clone(),
            guidance: policy.replay.as_ref().map(|replay| replay.guidance.clone()),
            reporter: Arc::default(),
        }
    }
}
