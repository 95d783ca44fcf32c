//! What a supervisor is asked to do.

use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::agent::{AgentChoice, Usage};
use dualloop_core::base::id::{ObjectId, RunId};
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Flags, Replay, Work};
use dualloop_core::run::query::Query;

/// What the user asked for.
pub struct RunRequest {
    pub subject: RunInput,
    pub flags: Flags,
}

/// What the run is to work on.
pub enum RunInput {
    /// A plan, and the file that it came from.
    Plan { source: Option<Utf8PathBuf>, plan: Plan },
    /// A plan that a planner has just made. Its cost and time count towards the run's limits.
    Planned { source: Utf8PathBuf, plan: Plan, effort: PlanningCost },
    /// A plan whose work is merged into that branch, whichever is checked out.
    OnBranch { branch: String, plan: Plan },
    /// That run, or else the latest unfinished one.
    Resume(Option<RunId>),
    /// What `add` has left in the inbox.
    Added,
    /// The requests for that run that need no agent, such as `drop` and `merge`.
    Review(RunId),
    /// That run is closed for good.
    Discard(RunId),
    /// That run goes on, with this news of its pull requests.
    Follow { run: RunId, news: Vec<Event> },
    /// One question, in a run of its own.
    Query(Query),
    /// An execution of a scheduled task.
    Task(Box<TaskRequest>),
    /// A past packet, to be run again from the commit on which it began.
    Replay { packet: Box<Packet>, base: ObjectId, replay: Replay },
}

pub struct TaskRequest {
    pub(crate) permissions: TaskPermissions,
    /// The branch to work on. `None` means the one that the user has checked out.
    pub(crate) branch: Option<String>,
    pub(crate) source: Option<Utf8PathBuf>,
    pub(crate) plan: Plan,
    /// The work that an incomplete execution of the skill left.
    pub(crate) kept: Option<Work>,
}

/// The agent calls and the time that a planning query took.
pub struct PlanningCost {
    pub calls: Vec<(AgentChoice, Usage)>,
    pub time: Duration,
}
