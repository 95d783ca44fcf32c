//! The routes that wait for news. A page that goes away takes their waiting with it.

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

use super::project::{CallName, Project};
use super::refusal::Refusal;

const BUSY_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// Of a log that is long by the time that it is opened, only the end is sent. Each stream has its
/// own limit, so that a flood of warnings cannot hide what the agent said.
const MOST_STEPS_AT_ONCE: usize = 2_000;
const MOST_COMPLAINTS_AT_ONCE: usize = 500;

/// The pulse that the page has seen.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Seen {
    records: String,
    activity: String,
}

pub async fn stamp(
    State(here): State<Arc<Project>>,
    Query(seen): Query<Seen>,
) -> Result<Json<ChangeStamp>, Refusal> {
    loop {
        let stamp = ChangeStamp::take(&here.repo)?;
        if stamp.records != seen.records || stamp.activity != seen.activity {
            return Ok(Json(stamp));
        }
        sleep(if stamp.is_busy { BUSY_INTERVAL } else { IDLE_INTERVAL }).await;
    }
}

/// A step a line, as JSON, until the call has ended.
pub async fn log(
    State(here): State<Arc<Project>>,
    Query(name): Query<CallName>,
) -> Result<impl IntoResponse, Refusal> {
    let call = name.clone();
    let tail = here.work(move |it| it.at_call(&call, Tail::open)).await?;
    let batches = futures_util::stream::unfold(Some(tail), move |tail| {
        let (here, name) = (Arc::clone(&here), name.clone());
        async move {
            let (steps, rest) = next_steps(&here, &name, tail?).await.ok()?;
            Some((Ok::<_, std::convert::Infallible>(lines(&steps)), rest))
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], Body::from_stream(batches)))
}

/// Waits for some, and returns the tail too unless they are the last.
async fn next_steps(
    here: &Arc<Project>,
    name: &CallName,
    mut tail: Tail,
) -> Result<(Vec<LogStep>, Option<Tail>), Refusal> {
    loop {
        let name = name.clone();
        let read = move |project: &Project| {
            let is_last =
                project.at_call(&name, |run, _, call| call.ended.is_some() || !run.is_running())?;
            Ok((tail.read_new(is_last), (!is_last).then_some(tail)))
        };
        match here.work(read).await? {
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
    [(others, MOST_STEPS_AT_ONCE), (complaints, MOST_COMPLAINTS_AT_ONCE)].map(last_of).concat()
}
