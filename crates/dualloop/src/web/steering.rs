//! Handles the page's buttons. Each runs one of dualloop's own commands.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use dualloop_core::base::money::dollars;
use dualloop_core::plan::Allowance;
use dualloop_core::view::review::{LineComment, Verb, revision};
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
    Add { task: String },
    Revise { run: String, id: String, text: String, comments: Vec<LineComment> },
    Decide { run: String, verb: Verb, ids: Vec<String> },
    DropLesson { id: String },
    Resolve { id: String },
    Improve { keep: bool },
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
    let call = |line: CommandLine| steer::call(project.repo.root(), &line).map(Outcome::from);
    // The command says to run `resume`, for which the page has a button.
    let send_on = |line: CommandLine, run: &str, id: &str| {
        let outcome = call(line.option("run", [run]))?;
        let awaits_resume = project.with_run(run, |run| {
            Ok(run.is_latest() && run.layout().is_main() && !run.is_running())
        })?;
        Ok(match outcome.ok && awaits_resume {
            true => Outcome { ok: true, message: format!("`{id}` goes on when you press Resume.") },
            false => outcome,
        })
    };
    let respond = |line: CommandLine, run: &str, id: &str| {
        ensure_current(runs::with_packet(&project.repo, None, id)?.1.run.as_str() == run)?;
        send_on(line, run, id)
    };
    let answer = |id: &str| CommandLine::of("answer").operand(id);
    match button {
        Button::Answer { run, id, text, files, allow } => respond(
            answer(&id).operand(&text).option("file", files).option("allow", allow),
            &run,
            &id,
        ),
        Button::Accept { run, id } => respond(answer(&id).switch("accept", true), &run, &id),
        Button::Grant { run, id, attempt } => {
            respond(answer(&id).switch("grant", true).option("attempt", [attempt]), &run, &id)
        }
        Button::Retry { run, id } => respond(CommandLine::of("retry").operand(&id), &run, &id),
        Button::Revise { run, id, text, comments } => {
            let line = CommandLine::of("revise").operand(&id).operand(&revision(&text, &comments));
            send_on(line, &run, &id)
        }
        Button::Decide { run, verb, ids } => {
            let command = CommandLine::of(match verb {
                Verb::Merge => "merge",
                Verb::Drop => "drop",
                Verb::Restore => "retry",
                Verb::Undo => "undo",
                Verb::Discard => "discard",
            });
            let line = command.operands(&ids);
            match verb {
                Verb::Restore => send_on(line, &run, &ids.concat()),
                Verb::Merge | Verb::Drop => {
                    call(line.option("run", [run])).map(Outcome::without_log)
                }
                Verb::Undo | Verb::Discard => call(line.option("run", [run])),
            }
        }
        Button::Add { task } => {
            let reply = steer::call(project.repo.root(), &CommandLine::of("add").operand(&task))?;
            // Its output is only the id, which the remarks name too.
            Ok(Reply { output: String::new(), ..reply }.into())
        }
        Button::Approve { id } => call(CommandLine::of("approve").operand(&id)),
        Button::Reject { id } => call(CommandLine::of("reject").operand(&id)),
        Button::DropLesson { id } => {
            call(CommandLine::of("lessons").subcommand("drop").operand(&id))
        }
        Button::Resolve { id } => {
            call(CommandLine::of("lessons").subcommand("resolve").operand(&id))
        }
        Button::Improve { keep } => call(CommandLine::of("improve").switch("keep", keep)),
        Button::Stop => call(CommandLine::of("stop")),
        Button::Resume { run, budget } => resume(project, &run, budget),
    }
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
        // The page shows how a run goes and ends, but not why one could not begin.
        Launch::Ended(reply) if reply.code == Some(Exit::Invalid as i32) => reply.into(),
        Launch::Running { .. } | Launch::Ended(_) => Outcome { ok: true, message: String::new() },
    })
}

fn ensure_current(is_current: bool) -> Result<()> {
    let advice = "that run has ended or a later one has taken its place, so nothing was done.";
    if is_current { Ok(()) } else { Err(Error::Usage(advice.into())) }
}

impl Outcome {
    /// Keeps only the last line of a success. Those before it are a session's log.
    fn without_log(self) -> Self {
        let last = self.message.lines().last().filter(|_| self.ok).map(str::to_owned);
        Self { message: last.unwrap_or(self.message), ..self }
    }
}

impl From<Reply> for Outcome {
    fn from(Reply { code, output, remarks }: Reply) -> Self {
        Self { ok: code == Some(0), message: (output + &remarks).trim().to_owned() }
    }
}
