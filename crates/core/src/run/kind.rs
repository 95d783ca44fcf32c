//! The kinds of run, and the rules in which they differ. Nothing else matches on the kind.

use serde::{Deserialize, Serialize};

/// What a run is for. It is stored when the run begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// A plan, a task list or a delegated packet.
    Plan,
    /// A scheduled task that works through a plan.
    Task,
    /// One execution of a scheduled task that follows a skill.
    Skill,
    /// One question to an agent, as from `ask` or `plan`.
    Query,
    /// A past packet that `improve` tries again.
    Replay,
}

/// How a kind of run behaves.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Its work is made into commits.
    pub lands: bool,
    /// Its packets are a plan's, so git says which of them are done.
    pub has_plan: bool,
    /// It is one packet, which may end well with no change, and takes no answers from the user.
    pub follows_skill: bool,
    /// A schedule starts and continues it, and its task reports for it.
    pub is_scheduled: bool,
    /// The project's checks run on the base before any worker starts.
    pub needs_baseline: bool,
    /// Its lessons and friction are recorded.
    pub learns: bool,
    /// It moves its branch, and sends notifications.
    pub publishes: bool,
    /// It sees the user's later commits and uncommitted files.
    pub watches_checkout: bool,
}

impl RunKind {
    pub fn rules(self) -> Rules {
        let plan = Rules {
            lands: true,
            has_plan: true,
            follows_skill: false,
            is_scheduled: false,
            needs_baseline: true,
            learns: true,
            publishes: true,
            watches_checkout: true,
        };
        let task = Rules { is_scheduled: true, ..plan };
        let without_plan = Rules { has_plan: false, learns: false, ..plan };
        match self {
            Self::Plan => plan,
            Self::Task => task,
            Self::Skill => {
                Rules { has_plan: false, follows_skill: true, needs_baseline: false, ..task }
            }
            Self::Query => Rules { lands: false, needs_baseline: false, ..without_plan },
            Self::Replay => Rules { publishes: false, watches_checkout: false, ..without_plan },
        }
    }
}
