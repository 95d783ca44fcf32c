//! Handles the page's buttons. Each runs one of dualloop's own commands.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use dualloop_core::base::money::dollars;
use dualloop_core::plan::Allowance;
use dualloop_host::services::steer::{self, CommandLine, Launch, Reply};
use dualloop_host::{Error, Result, runs};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::ApiError;
use super::project::Backend;
use crate::cli::parse_dollars;
use crate::exit::Exit;

/// A button press. `run` is the run that the page showed, which may no longer be the one that the
/// command would act on.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
pub enum Button {
    Answer { run: String, id: String, text: String, files: Vec<String>, allow: Vec<Allowance> },
    Accept { run: String, id: String },
    Grant { run: String, id: String, attempt: u32 },
    Retry { run: String, id: String },
    Approve { id: String },
    Reject { id: String },
    Resume { run: String, budget: Option<String> },
    Stop,
}

#[derive(Serialize, JsonSchema)]
pub struct Outcome {
    ok: bool,
    /// The command's output.
    message: String,
}

pub async fn steer(
    State(project): State<Arc<Backend>>,
    Json(button): Json<Button>,
) -> Result<Json<Outcome>, ApiError> {
    project.run_blocking(move |project| press(project, button)).await.map(Json)
}

fn press(project: &Backend, button: Button) -> Result<Outcome> {
    let reaches = |run: &str, id: &str| {
        ensure_current(runs::with_packet(&project.repo, None, id)?.1.run.as_str() == run)
    };
    let line = match button {
        Button::Answer { run, id, text, files, allow } => {
            reaches(&run, &id)?;
            let line = CommandLine::of("answer").option("file", files).option("allow", allow);
            line.operand(&id).operand(&text)
        }
        Button::Accept { run, id } => {
            reaches(&run, &id)?;
            CommandLine::of("answer").switch("accept", true).operand(&id)
        }
        Button::Grant { run, id, attempt } => {
            reaches(&run, &id)?;
            let line = CommandLine::of("answer").switch("grant", true);
            line.option("attempt", [attempt]).operand(&id)
        }
        Button::Retry { run, id } => {
            reaches(&run, &id)?;
            CommandLine::of("retry").operand(&id)
        }
        Button::Approve { id } => CommandLine::of("approve").operand(&id),
        Button::Reject { id } => CommandLine::of("reject").operand(&id),
        Button::Stop => CommandLine::of("stop"),
        Button::Resume { run, budget } => return resume(project, &run, budget),
    };
    steer::call(project.repo.root(), &line).map(Outcome::from)
}

fn resume(project: &Backend, run: &str, budget: Option<String>) -> Result<Outcome> {
    let spent = project.with_run(run, |run| {
        ensure_current(run.is_latest() && run.layout().is_main() && run.state().is_unfinished())?;
        Ok(run.state().usage.cost_usd.unwrap_or_default())
    })?;
    if budget.as_deref().is_some_and(|total| parse_dollars(total).is_ok_and(|total| total <= spent))
    {
        let spent = dollars(spent);
        let message = format!("The run has cost {spent} already. Give a total above that.");
        return Ok(Outcome { ok: false, message });
    }
    let line = CommandLine::of("resume").option("budget", budget);
    Ok(match steer::launch(&project.layout, project.repo.root(), &line)? {
        Launch::Running { .. } => Outcome { ok: true, message: "The run goes on.".into() },
        // The page shows how a run has ended, but not why one could not begin.
        Launch::Ended(reply) if reply.code == Some(Exit::Invalid as i32) => reply.into(),
        Launch::Ended(_) => Outcome { ok: true, message: "The run went on, and has ended.".into() },
    })
}

fn ensure_current(is_current: bool) -> Result<()> {
    let advice = "that run has ended or a later one has taken its place, so nothing was done.";
    if is_current { Ok(()) } else { Err(Error::Usage(advice.into())) }
}

impl From<Reply> for Outcome {
    fn from(Reply { code, output, remarks }: Reply) -> Self {
        Self { ok: code == Some(0), message: (output + &remarks).trim().to_owned() }
    }
}
