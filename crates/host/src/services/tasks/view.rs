//! The status of each task. `task list --json` prints it, so fields may only be added.

use dualloop_core::base::id::PacketId;
use dualloop_core::config::{Settings, TaskDefinition};
use dualloop_core::task::{Backoff, Execution};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::{TaskHistory, zone_of};
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::Result;

#[derive(Serialize, JsonSchema)]
pub struct TaskView {
    pub name: PacketId,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    /// The next firing that is not skipped by backoff.
    #[schemars(with = "Option<String>")]
    pub next: Option<Timestamp>,
    pub running: bool,
    pub last: Option<Execution>,
    pub backoff: Option<Backoff>,
    #[serde(skip)]
    pub zone: TimeZone,
    /// The name of the instance that it runs in.
    #[serde(skip)]
    pub instance: Option<String>,
}

pub fn views(repo: &Repo, settings: &Settings) -> Result<Vec<TaskView>> {
    if settings.tasks.is_empty() {
        return Ok(Vec::new());
    }
    let history = TaskHistory::open(&Layout::new(repo)?)?;
    settings.tasks.iter().map(|(name, task)| view(name, task, repo, &history)).collect()
}

fn view(
    name: &PacketId,
    task: &TaskDefinition,
    repo: &Repo,
    history: &TaskHistory,
) -> Result<TaskView> {
    let (zone, now, backoff) = (zone_of(task), Timestamp::now(), history.backoff(name)?);
    let is_kept = |due: &Timestamp| !backoff.is_some_and(|backoff| backoff.holds_at(*due));
    let layout = Layout::for_task(repo, name)?;
    Ok(TaskView {
        name: name.clone(),
        schedule: task.schedule.as_ref().map(ToString::to_string),
        timezone: zone.iana_name().map(str::to_owned),
        next: task.schedule.as_ref().and_then(|it| it.after(now, &zone).find(is_kept)),
        running: lock::supervisor(&layout).is_some(),
        last: history.latest(name, |_| true)?,
        backoff,
        zone,
        instance: layout.instance().map(str::to_owned),
    })
}
