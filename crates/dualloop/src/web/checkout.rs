//! The routes that read what belongs to the whole checkout: its tasks and its lessons.

use axum::Json;
use axum::extract::State;
use dualloop_core::base::id::PacketId;
use dualloop_core::base::money::known_price;
use dualloop_core::config::schedule::local;
use dualloop_core::learning::friction::Escalation;
use dualloop_core::learning::lesson::{Lesson, LessonState};
use dualloop_core::task::{Execution, HistoryRow};
use dualloop_host::Result;
use dualloop_host::features::lessons;
use dualloop_host::services::daemon;
use dualloop_host::services::improve::Proposal;
use dualloop_host::services::tasks::{self, TaskHistory, TaskView};
use dualloop_host::store::input;
use dualloop_host::store::layout::Layout;
use schemars::JsonSchema;
use serde::Serialize;

use super::project::{ApiResult, Backend, ProjectState};
use crate::term;

const ROWS_SHOWN: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct TasksPage {
    /// Whether there are schedules, and no daemon to keep them.
    needs_daemon: bool,
    tasks: Vec<TaskRecord>,
}

#[derive(Serialize, JsonSchema)]
struct TaskRecord {
    name: PacketId,
    schedule: Option<String>,
    timezone: Option<String>,
    /// The next firing, in the task's zone.
    next: Option<String>,
    running: bool,
    /// Why the daemon skips it.
    backoff: Option<String>,
    executions: usize,
    /// What all of them have cost.
    price: Option<String>,
    /// The latest executions and missed firings, newest first.
    rows: Vec<HistoryRow>,
}

#[derive(Serialize, JsonSchema)]
pub struct LessonsPage {
    lessons: Vec<Lesson>,
    escalations: Vec<Escalation>,
    /// The change that `improve` has proposed, with its measurements.
    proposal: Option<String>,
}

pub async fn tasks(State(project): ProjectState) -> ApiResult<TasksPage> {
    let read = |Backend { repo, layout, .. }: &Backend| {
        let tasks = tasks::views(repo, &input::settings(Some(repo.root()))?.value)?;
        let has_schedule = tasks.iter().any(|task| task.schedule.is_some());
        let tasks = tasks.into_iter().map(|task| record(task, layout)).collect::<Result<_>>()?;
        Ok(TasksPage { needs_daemon: has_schedule && !daemon::is_present(layout), tasks })
    };
    project.run_blocking(read).await.map(Json)
}

fn record(task: TaskView, layout: &Layout) -> Result<TaskRecord> {
    let TaskView { name, schedule, timezone, next, running, backoff, zone, .. } = task;
    let history = TaskHistory::open(layout)?;
    let executions = history.of(&name)?;
    let rows = HistoryRow::all(&executions, &history.missed(&name)?, &zone);
    Ok(TaskRecord {
        next: next.map(|next| local(next, &zone)),
        backoff: backoff.map(|backoff| backoff.advice(&name, &zone)),
        executions: executions.len(),
        price: known_price(&executions.iter().map(Execution::usage).sum()),
        rows: rows.into_iter().rev().take(ROWS_SHOWN).collect(),
        name,
        schedule,
        timezone,
        running,
    })
}

pub async fn lessons(State(project): ProjectState) -> ApiResult<LessonsPage> {
    let read = |Backend { layout, .. }: &Backend| {
        let mut lessons = lessons::lessons(layout)?;
        lessons.retain(|lesson| lesson.state != LessonState::Dropped);
        let proposal =
            Proposal::saved(layout).ok().map(|it| term::comparison(&it).without_styles());
        Ok(LessonsPage { lessons, escalations: lessons::escalations(layout)?, proposal })
    };
    project.run_blocking(read).await.map(Json)
}
