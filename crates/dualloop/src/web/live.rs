//! The long-polling and streaming routes. They stop waiting when the page disconnects.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use dualloop_host::agent::LogStep;
use dualloop_host::services::watch::{ChangeStamp, Tail};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use super::error::ApiError;
use super::project::{Backend, CallName};

const BUSY_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// The most steps sent at once: of a log that is already long, only the end is sent. Standard error
/// has its own limit, so that a flood of warnings cannot hide the agent's output.
const MAX_STEPS_AT_ONCE: usize = 2_000;
const MAX_STDERR_STEPS_AT_ONCE: usize = 500;

/// The last change stamp that the page has seen.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Seen {
    records: String,
    activity: String,
}

pub async fn stamp(
    State(project): State<Arc<Backend>>,
    Query(seen): Query<Seen>,
) -> Result<Json<ChangeStamp>, ApiError> {
    loop {
        let stamp = ChangeStamp::take(&project.repo)?;
        if stamp.records != seen.records || stamp.activity != seen.activity {
            return Ok(Json(stamp));
        }
        sleep(if stamp.is_busy { BUSY_INTERVAL } else { IDLE_INTERVAL }).await;
    }
}

/// Streams a call's log as JSON lines, one for each step, until the call has ended.
pub async fn log(
    State(project): State<Arc<Backend>>,
    Query(name): Query<CallName>,
) -> Result<impl IntoResponse, ApiError> {
    let call = name.clone();
    let tail = project.run_blocking(move |it| it.with_call(&call, Tail::open)).await?;
    let batches = futures_util::stream::unfold(Some(tail), move |tail| {
        let (project, name) = (Arc::clone(&project), name.clone());
        async move {
            let (steps, rest) = next_steps(&project, &name, tail?).await.ok()?;
            Some((Ok::<_, std::convert::Infallible>(lines(&steps)), rest))
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], Body::from_stream(batches)))
}

/// Waits for new steps, and returns them with the tail, or with `None` if they are the last.
async fn next_steps(
    project: &Arc<Backend>,
    name: &CallName,
    mut tail: Tail,
) -> Result<(Vec<LogStep>, Option<Tail>), ApiError> {
    loop {
        let name = name.clone();
        let read = move |project: &Backend| {
            let is_last = project.with_call(&name, |run, _, call| {
                call.ended.is_some() || !run.is_running() && run.unsupervised().is_empty()
            })?;
            Ok((tail.read_new(is_last), (!is_last).then_some(tail)))
        };
        match project.run_blocking(read).await? {
            (steps, Some(rest)) if steps.is_empty() => tail = rest,
            news => return Ok(news),
        }
        sleep(BUSY_INTERVAL).await;
    }
}

fn lines(steps: &[LogStep]) -> String {
    let (complaints, others): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| matches!(step, LogStep::Complained(_)));
    let last_of = |(steps, most): (Vec<&LogStep>, usize)| {
        let left_out = steps.len().saturating_sub(most);
        let gap = (left_out > 0).then(|| json!({"kind": "gap", "text": ""}));
        let shown = steps.into_iter().skip(left_out).map(|step| json!(step));
        gap.into_iter().chain(shown).map(|step| format!("{step}\n")).collect::<String>()
    };
    [(others, MAX_STEPS_AT_ONCE), (complaints, MAX_STDERR_STEPS_AT_ONCE)].map(last_of).concat()
}
