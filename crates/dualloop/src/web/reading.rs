//! The routes that read one run, or the list of them.

use axum::Json;
use axum::extract::{Query, State};
use dualloop_core::base::id::PacketNumber;
use dualloop_core::view::chart::{self, Span, Vertex};
use dualloop_core::view::heading::Heading;
use dualloop_core::view::history::PacketHistory;
use dualloop_core::view::{RunView, spending};
use dualloop_host::features::overview;
use dualloop_host::services::watch::{Evidence, JournalFollower, PastRun};
use dualloop_host::{Error, LiveStatus};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::needs::{self, Need};
use super::project::{ApiResult, Backend, CallName, ProjectState, RunName};

#[derive(Deserialize)]
pub struct OptionalRun {
    /// The run's id. Without it, the latest run is meant.
    run: Option<String>,
    session: Option<u32>,
}

#[derive(Deserialize)]
pub struct PacketName {
    run: String,
    session: Option<u32>,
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
    heading: Option<Heading>,
    /// Whether the page is the checkout's first, and not that of an earlier run or of a task.
    is_current: bool,
    /// Whether its supervisor, or a worker that has outlived it, is running.
    can_stop: bool,
    /// What it has spent beyond its packets.
    overhead: Option<String>,
    /// When the run began, and the time of its last event.
    #[schemars(with = "[Option<String>; 2]")]
    times: [Option<Timestamp>; 2],
    needs: Vec<Need>,
    graph: Vec<Vertex>,
    timeline: Vec<Span>,
}

pub async fn status(State(project): ProjectState) -> ApiResult<RunView> {
    let read = |it: &Backend| Ok(overview::with_nodes(overview::read(&it.layout)?, &it.layout));
    project.run_blocking(read).await.map(Json)
}

pub async fn run(
    State(project): ProjectState,
    Query(OptionalRun { run, session }): Query<OptionalRun>,
) -> ApiResult<RunPage> {
    let read = move |project: &Backend| {
        let latest = JournalFollower::latest_at(&project.layout)?.map(|run| run.to_string());
        let (mut page, opened) = match run.or(latest) {
            Some(run) => project.with_session(&run, session, |run| {
                Ok((page_of(run)?, run.state().session.opened))
            })?,
            None => {
                let status = overview::read(&project.layout)?;
                (RunPage { status, is_current: true, ..RunPage::default() }, Timestamp::MIN)
            }
        };
        page.project = project.repo.root().file_name().unwrap_or_default().to_owned();
        if page.is_current {
            needs::add_checkouts(&mut page.needs, &mut page.status, opened, project)?;
        }
        Ok(page)
    };
    project.run_blocking(read).await.map(Json)
}

fn page_of(run: &JournalFollower) -> dualloop_host::Result<RunPage> {
    let (state, status) = (run.state(), run.view()?);
    Ok(RunPage {
        project: String::new(),
        heading: Some(Heading::new(state, &status, Timestamp::now())),
        is_current: run.is_latest() && run.layout().is_main(),
        can_stop: status.is_running() || !run.unsupervised().is_empty(),
        overhead: spending::overhead(&status),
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
    let read = |run: &JournalFollower| Ok(run.live_status());
    project.run_blocking(move |it| it.with_session(&name.run, name.session, read)).await.map(Json)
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
    project
        .run_blocking(move |it| it.with_session(&name.run, name.session, history))
        .await
        .map(Json)
}

pub async fn evidence(
    State(project): ProjectState,
    Query(name): Query<CallName>,
) -> ApiResult<Evidence> {
    project.run_blocking(move |it| it.with_call(&name, Evidence::read)).await.map(Json)
}

pub async fn runs(
    State(project): ProjectState,
    Query(Limit { limit }): Query<Limit>,
) -> ApiResult<Vec<PastRun>> {
    project.run_blocking(move |it| it.past_runs(limit)).await.map(Json)
}
