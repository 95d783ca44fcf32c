//! The read-only routes that respond at once.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use dualloop_core::base::id::PacketNumber;
use dualloop_core::learning::lesson::{Lesson, LessonState};
use dualloop_core::task::Execution;
use dualloop_core::view::RunView;
use dualloop_core::view::chart::{self, Span, Vertex};
use dualloop_core::view::history::PacketHistory;
use dualloop_core::view::summary::{headline, subject};
use dualloop_host::features::{actions, lessons, overview};
use dualloop_host::services::daemon;
use dualloop_host::services::tasks::{self, TaskHistory, TaskView};
use dualloop_host::services::watch::{Evidence, JournalFollower, PastRun};
use dualloop_host::store::input;
use dualloop_host::{Error, LiveStatus};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::ApiError;
use super::needs::{self, Need};
use super::project::{Backend, CallName};

type ProjectState = State<Arc<Backend>>;
type ApiResult<T> = Result<Json<T>, ApiError>;

const LONGEST_DIFF_BYTES: usize = 1 << 20;
const EXECUTIONS_SHOWN: usize = 20;

#[derive(Deserialize)]
pub struct OptionalRun {
    /// The run's id. Without it, the latest run is meant.
    run: Option<String>,
}

#[derive(Deserialize)]
pub struct RunName {
    run: String,
}

#[derive(Deserialize)]
pub struct PacketName {
    run: String,
    id: String,
    /// Distinguishes the planner's and the council's queries, which share their ids.
    number: Option<PacketNumber>,
}

#[derive(Deserialize)]
pub struct Limit {
    limit: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct RunPage {
    project: String,
    status: RunView,
    subject: String,
    headline: String,
    /// When the run began, and the time of its last event.
    #[schemars(with = "[Option<String>; 2]")]
    times: [Option<Timestamp>; 2],
    needs: Vec<Need>,
    graph: Vec<Vertex>,
    timeline: Vec<Span>,
}

#[derive(Serialize, JsonSchema)]
pub struct TasksPage {
    has_daemon: bool,
    tasks: Vec<TaskRecord>,
}

#[derive(Serialize, JsonSchema)]
struct TaskRecord {
    #[serde(flatten)]
    task: TaskView,
    /// The latest executions, newest first.
    executions: Vec<Execution>,
}

#[derive(Serialize, JsonSchema)]
pub struct Patch {
    patch: String,
    is_cut: bool,
}

pub async fn status(State(project): ProjectState) -> ApiResult<RunView> {
    let read = |it: &Backend| Ok(overview::with_nodes(overview::read(&it.layout)?, &it.layout));
    project.run_blocking(read).await.map(Json)
}

pub async fn run(
    State(project): ProjectState,
    Query(wanted): Query<OptionalRun>,
) -> ApiResult<RunPage> {
    let read = |project: &Backend| {
        let Backend { repo, layout, .. } = project;
        let latest = JournalFollower::latest_at(layout)?.map(|run| run.to_string());
        let mut page = match wanted.run.or(latest) {
            Some(run) => project.with_run(&run, page_of)?,
            None => RunPage { status: overview::read(layout)?, ..RunPage::default() },
        };
        page.project = repo.root().file_name().unwrap_or_default().to_owned();
        let settings = input::settings(Some(repo.root())).map(|parsed| parsed.value);
        let actions = actions::list(layout)?;
        page.needs
            .extend(actions.iter().filter_map(|it| needs::of_action(it, settings.as_ref().ok())));
        match settings {
            Ok(settings) => {
                for task in tasks::views(repo, &settings)? {
                    add_needs_of(task, project, &mut page);
                }
            }
            Err(error) => page.status.notices.push(error.to_string()),
        }
        Ok(page)
    };
    project.run_blocking(read).await.map(Json)
}

fn add_needs_of(task: TaskView, project: &Backend, page: &mut RunPage) {
    let shown = page.status.run.as_ref();
    if let Some(run) = needs::unfinished_run(&task).filter(|&run| Some(run) != shown) {
        // A task's history outlives a journal that was removed.
        let asked = project.with_run(run.as_str(), |run| Ok(needs::questions_of(&task.name, run)));
        page.needs.splice(..0, asked.unwrap_or_default());
    }
    page.needs.extend(needs::of_task(task));
}

fn page_of(run: &JournalFollower) -> dualloop_host::Result<RunPage> {
    let (state, status) = (run.state(), run.view()?);
    Ok(RunPage {
        project: String::new(),
        subject: subject(state),
        headline: headline(&status),
        times: run.times(),
        needs: needs::of_run(run, &status),
        graph: chart::graph(state, &status.packets),
        timeline: chart::timeline(state),
        status,
    })
}

pub async fn live_status(
    State(project): ProjectState,
    Query(name): Query<RunName>,
) -> ApiResult<Option<LiveStatus>> {
    project
        .run_blocking(move |it| it.with_run(&name.run, |run| Ok(run.live_status())))
        .await
        .map(Json)
}

pub async fn packet(
    State(project): ProjectState,
    Query(name): Query<PacketName>,
) -> ApiResult<Value> {
    let history = move |run: &JournalFollower| {
        let state = run.state();
        let query = || state.worklist.all().iter().find(|it| Some(it.number) == name.number);
        match state.worklist.find(&name.id).or_else(query) {
            Some(progress) => Ok(json!(PacketHistory::new(state, progress, Timestamp::now()))),
            None => Err(Error::Usage(format!("the run has no packet `{}`.", name.id))),
        }
    };
    project.run_blocking(move |it| it.with_run(&name.run, history)).await.map(Json)
}

pub async fn evidence(
    State(project): ProjectState,
    Query(name): Query<CallName>,
) -> ApiResult<Evidence> {
    project.run_blocking(move |it| it.with_call(&name, Evidence::read)).await.map(Json)
}

/// The diff of the files as the worker left them, including changes that the gates then reverted.
pub async fn diff(
    State(project): ProjectState,
    Query(name): Query<CallName>,
) -> ApiResult<Option<Patch>> {
    let read = move |project: &Backend| {
        let Some(work) = project.with_call(&name, |_, _, call| call.snapshot().cloned())? else {
            return Ok(None);
        };
        let mut patch = project.repo.readable_patch(work.base.as_str(), work.commit.as_str())?;
        let is_cut = patch.len() > LONGEST_DIFF_BYTES;
        patch.truncate(LONGEST_DIFF_BYTES);
        Ok(Some(Patch { patch: String::from_utf8_lossy(&patch).into(), is_cut }))
    };
    project.run_blocking(read).await.map(Json)
}

pub async fn runs(
    State(project): ProjectState,
    Query(Limit { limit }): Query<Limit>,
) -> ApiResult<Vec<PastRun>> {
    project.run_blocking(move |it| it.past_runs(limit)).await.map(Json)
}

pub async fn tasks(State(project): ProjectState) -> ApiResult<TasksPage> {
    let read = |Backend { repo, layout, .. }: &Backend| {
        let record = |task: TaskView| {
            let executions = TaskHistory::open(layout)?.of(&task.name)?.into_iter().rev();
            Ok(TaskRecord { task, executions: executions.take(EXECUTIONS_SHOWN).collect() })
        };
        let tasks = tasks::views(repo, &input::settings(Some(repo.root()))?.value)?;
        let tasks = tasks.into_iter().map(record).collect::<dualloop_host::Result<_>>()?;
        Ok(TasksPage { has_daemon: daemon::is_present(layout), tasks })
    };
    project.run_blocking(read).await.map(Json)
}

pub async fn lessons(State(project): ProjectState) -> ApiResult<Vec<Lesson>> {
    let mut lessons = project.run_blocking(|it| lessons::lessons(&it.layout)).await?;
    lessons.retain(|lesson| lesson.state != LessonState::Dropped);
    Ok(Json(lessons))
}
