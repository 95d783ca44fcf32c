//! The inner loop for a model that is only a server: llama.cpp's, or any OpenAI-compatible one.
//!
//! It is this same program with a hidden first argument, and runs as any agent does: under a shim,
//! in the sandbox, with the packet on standard input and [`Event`]s on standard output. It keeps
//! nothing between attempts but the files, since a correction stands on its own.

mod client;
mod conversation;
mod event;
mod model;
mod refusal;
mod reply;
mod rewrites;
mod server;
mod tools;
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
pub(crate) use self::event::{Cause, Event, Failure};
use self::model::Model;
use self::server::Server;
pub use self::server::probe;
use self::workspace::Workspace;
use crate::sys::files;

/// It is followed by an [`Endpoint`] and an [`Instructions`], each as JSON.
pub(crate) const SUBCOMMAND: &str = "__llama";

/// What the loop must know of a call, beside its text.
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
    let ended = match (serde_json::from_slice(&argument()), serde_json::from_slice(&argument())) {
        (Ok(endpoint), Ok(order)) => work(&endpoint, &order),
        _ => Err(Failure::other(format!("`{SUBCOMMAND}` is for dualloop's own use"))),
    };
    let code = if ended.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    ended.map_or_else(Event::Failed, |text| Event::Finished { text }).emit();
    Some(code)
}

/// Returns the last message.
fn work(endpoint: &Endpoint, order: &Instructions) -> Result<String, Failure> {
    let packet = io::read_to_string(io::stdin()).map_err(Failure::other)?;
    Event::doing("Asking the model");
    let client = Client::new(endpoint, |name| env::var(name).ok())?;
    let server = Server::ask(&client, order.model.as_deref())?;
    let workspace = Workspace::here(endpoint.key_env.as_deref()).map_err(Failure::other)?;
    let mut model = Model::new(client, server, order);
    let conclusion = match conversation::hold(&mut model, &workspace, order, &packet)? {
        Some(conclusion) => conclusion,
        None if order.read_only => conversation::answer_at_once(&mut model, &packet)?,
        None => rewrites::run_to_end(&mut model, &workspace, order, &packet)?,
    };
    if let (false, Ok(path)) = (order.read_only, env::var("DUALLOOP_RESULT")) {
        files::replace_json(Utf8Path::new(&path), &conclusion).map_err(Failure::other)?;
    }
    let (Conclusion::Done { summary: text } | Conclusion::Blocked { question: text }) = conclusion;
    Ok(text)
}

fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}
