//! The routes that read a change: a run's, a packet's or an attempt's.

use axum::Json;
use axum::extract::{Query, State};
use dualloop_core::run::event::Work;
use dualloop_core::run::state::{self, PacketProgress};
use dualloop_core::text::count;
use dualloop_core::view::review::Review;
use dualloop_host::runs::{self, diff};
use dualloop_host::services::watch::{self, ChangedFile, DiffLines, FileVersions};
use dualloop_host::store::input;
use dualloop_host::{Repo, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project::{ApiResult, Backend, CallName, ProjectState, RunName};

#[derive(Serialize, JsonSchema)]
pub struct ReviewPage {
    review: Review,
    changes: Changes,
}

#[derive(Serialize, JsonSchema)]
pub struct Changes {
    /// What is compared, or why nothing is.
    caption: String,
    /// The commit's message, if it is one commit.
    message: Option<String>,
    files: Vec<ChangedFile>,
    /// The lines that are added and removed in all.
    counts: (usize, usize),
}

#[derive(Deserialize)]
pub struct OptionalPacket {
    /// Without it, the whole run is meant.
    id: Option<String>,
}

#[derive(Deserialize)]
pub struct PageNumber {
    page: usize,
}

pub async fn review(
    State(project): ProjectState,
    Query(name): Query<RunName>,
    Query(OptionalPacket { id }): Query<OptionalPacket>,
) -> ApiResult<ReviewPage> {
    let read = move |project: &Backend| {
        // A copy, so that other requests do not wait while git compares a large change.
        let state = project.with_session(&name.run, name.session, |run| Ok(run.state().clone()))?;
        let (repo, state) = (&project.repo, &state);
        let Some(id) = id else {
            return Ok(ReviewPage { review: Review::of_run(state), changes: of_run(repo, state)? });
        };
        let progress = &state.worklist[runs::packet_in(state, &id)?];
        let review = Review::of_packet(state, progress);
        Ok(ReviewPage { review, changes: of_packet(repo, progress)? })
    };
    project.run_blocking(read).await.map(Json)
}

pub async fn attempt(
    State(project): ProjectState,
    Query(name): Query<CallName>,
) -> ApiResult<Changes> {
    let read = move |project: &Backend| {
        let (progress, call) = project.with_call(&name, |run, number, call| {
            (run.state().worklist[number].clone(), call.clone())
        })?;
        let repo = &project.repo;
        let attempt = progress.attempts.iter().find(|it| it.number == call.number).unwrap_or(&call);
        let is_latest = progress.latest().is_some_and(|it| it.number == attempt.number);
        if is_latest && progress.phase.is_landed() {
            return of_packet(repo, &progress);
        }
        let (work, caption) = match diff::of_attempt(repo, attempt)? {
            None if attempt.ended.is_none() => (None, "Its files are read when it has ended."),
            None => (None, "It left no files, or git has pruned them."),
            work if work == attempt.checked_work => {
                (work, "As the gates judged it. It has not landed.")
            }
            work => (work, "As its worker left it. No gate has judged it."),
        };
        Changes::new(repo, work.as_ref(), caption.into())
    };
    project.run_blocking(read).await.map(Json)
}

pub async fn lines(
    State(project): ProjectState,
    Query(file): Query<FileVersions>,
    Query(PageNumber { page }): Query<PageNumber>,
) -> ApiResult<Option<DiffLines>> {
    project.run_blocking(move |it| watch::diff_lines(&it.repo, &file, page)).await.map(Json)
}

fn of_run(repo: &Repo, state: &state::State) -> Result<Changes> {
    let (shared, target) =
        (input::settings(Some(repo.root()))?.value.project.shared, &state.target);
    if let Some(work) = diff::of_branch(repo, state, &shared)? {
        let packets = count(state.branch.landed.len(), "packet");
        return Changes::new(
            repo,
            Some(&work),
            format!("What a merge of {packets} would bring to {target}."),
        );
    }
    match diff::of_merged(repo, state, &shared)? {
        Some(work) => {
            Changes::new(repo, Some(&work), format!("What the run has merged into {target}."))
        }
        None => Changes::new(repo, None, "The run has no commit to show.".into()),
    }
}

fn of_packet(repo: &Repo, progress: &PacketProgress) -> Result<Changes> {
    match diff::of_packet(repo, progress)? {
        Some(work) if progress.phase.is_landed() && progress.work() != Some(&work) => {
            let place = if progress.is_merged() { "merged" } else { "not merged" };
            let caption = format!("Commit {}, {place}.", work.commit.short());
            Ok(Changes {
                message: Some(repo.message(&work.commit)?),
                ..Changes::new(repo, Some(&work), caption)?
            })
        }
        Some(work) => Changes::new(
            repo,
            Some(&work),
            "Its latest work, which is not on the run's branch.".into(),
        ),
        None => Changes::new(repo, None, "It has no work to show.".into()),
    }
}

impl Changes {
    fn new(repo: &Repo, work: Option<&Work>, caption: String) -> Result<Self> {
        let files = work.map_or(Ok(Vec::new()), |work| watch::changed_files(repo, work))?;
        let counts = files.iter().filter_map(|file| file.counts);
        let counts = counts.fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
        Ok(Self { caption, message: None, files, counts })
    }
}
