//! The inner loop for a model that is only a server: llama.cpp's, or any OpenAI-compatible one.
//!
//! The loop is dualloop's own executable with a hidden first argument. It runs like any agent:
//! under a shim, in the sandbox, with the packet on standard input and [`LlamaEvent`]s on standard
//! output. Only the files persist between attempts, since a correction is self-contained.

mod client;
mod conversation;
mod event;
mod model;
mod refusal;
mod reply;
mod rewrites;
mod server;
mod tools;
mod truncation;
mod workspace;

use std::process::ExitCode;
use std::{env, io};

use camino::Utf8Path;
use dualloop_core::base::scope::Scope;
use dualloop_core::config::models::Price;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::client::Client;
pub(crate) use self::client::Endpoint;
pub(crate) use self::event::{FailureCause, LlamaEvent, LlamaFailure};
use self::model::Model;
use self::server::Server;
pub use self::server::probe;
use self::workspace::Workspace;
use crate::sys::files;

/// The hidden first argument. An [`Endpoint`] and an [`Instructions`] follow it, each as JSON.
pub(crate) const SUBCOMMAND: &str = "__llama";

/// The parameters of a call, other than its prompt.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Instructions {
    pub model: Option<String>,
    pub read_only: bool,
    pub files: Scope,
    pub checks: Vec<String>,
    pub budget_usd: Option<f64>,
    pub price: Option<Price>,
}

/// How the work ended, in the form of a worker's result.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Conclusion {
    Done { summary: String },
    Blocked { question: String },
}

/// Runs the loop, if that is what this process was started for.
pub fn main() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    if args.next()? != SUBCOMMAND {
        return None;
    }
    let mut argument = || args.next().unwrap_or_default().into_encoded_bytes();
    let result = match (serde_json::from_slice(&argument()), serde_json::from_slice(&argument())) {
        (Ok(endpoint), Ok(instructions)) => work(&endpoint, &instructions),
        _ => Err(LlamaFailure::other(format!("`{SUBCOMMAND}` is for dualloop's own use"))),
    };
    let code = if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    result.map_or_else(LlamaEvent::Failed, |text| LlamaEvent::Finished { text }).emit();
    Some(code)
}

/// Works on the packet from standard input, and returns the model's last message.
fn work(endpoint: &Endpoint, instructions: &Instructions) -> Result<String, LlamaFailure> {
    let packet = io::read_to_string(io::stdin()).map_err(LlamaFailure::other)?;
    LlamaEvent::doing("Asking the model");
    let client = Client::new(endpoint, |name| env::var(name).ok())?;
    let server = Server::ask(&client, instructions.model.as_deref())?;
    let workspace = Workspace::here(endpoint.key_env.as_deref()).map_err(LlamaFailure::other)?;
    let mut model = Model::new(client, server, endpoint.request.clone(), instructions);
    let conclusion = match conversation::run_to_end(&mut model, &workspace, instructions, &packet)?
    {
        Some(conclusion) => conclusion,
        None if instructions.read_only => conversation::answer_without_tools(&mut model, &packet)?,
        None => rewrites::run_to_end(&mut model, &workspace, instructions, &packet)?,
    };
    if let (false, Ok(path)) = (instructions.read_only, env::var("DUALLOOP_RESULT")) {
        files::replace_json(Utf8Path::new(&path), &conclusion).map_err(LlamaFailure::other)?;
    }
    let (Conclusion::Done { summary: text } | Conclusion::Blocked { question: text }) = conclusion;
    Ok(text)
}

fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}
