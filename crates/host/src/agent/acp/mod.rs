//! A client for any agent that speaks the Agent Client Protocol, version 1.
//!
//! It is dualloop's own executable with a hidden first argument. It runs like any agent, with the
//! packet on standard input and [`AcpEvent`]s on standard output, and starts the real one.

mod connection;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    Error, InitializeRequest, InitializeResponse, LoadSessionRequest, LoadSessionResponse,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, ResumeSessionRequest,
    SessionConfigOption, SessionConfigOptionCategory, SessionId, SessionUpdate,
    SetSessionConfigOptionRequest,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::connection::Connection;

/// The hidden first argument. The agent's command and the [`Instructions`] follow, each as JSON.
pub(crate) const SUBCOMMAND: &str = "__acp";
/// How long an agent gets to save its session, once its turn is over.
const EXIT_PATIENCE: Duration = Duration::from_secs(3);

/// The parameters of a call, other than its prompt.
#[derive(Serialize, Deserialize)]
pub(crate) struct Instructions {
    pub model: Option<String>,
    pub read_only: bool,
    pub resume: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AcpEvent {
    Opened(String),
    Update(Box<SessionUpdate>),
    /// The title of a tool call that a read-only role was refused.
    Refused(String),
    Ended(PromptResponse),
    Failed(Error),
    /// The agent has no such model, or no way to choose one.
    NoModel(Error),
}

impl AcpEvent {
    /// Prints the event. Only the shim reads this output, so a write error has nobody to go to.
    fn emit(&self) {
        _ = writeln!(io::stdout(), "{}", json!(self));
    }
}

/// Runs the client, if that is what this process was started for.
pub fn main() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|first| first == SUBCOMMAND)?;
    let mut argument = || args.next().unwrap_or_default().into_encoded_bytes();
    let command: Vec<String> = serde_json::from_slice(&argument()).ok()?;
    let instructions: Instructions = serde_json::from_slice(&argument()).ok()?;
    let last = Connection::open(&command, instructions.read_only).and_then(|mut connection| {
        let last = take_turn(&mut connection, &instructions);
        connection.close(EXIT_PATIENCE);
        last
    });
    let last = last.unwrap_or_else(AcpEvent::Failed);
    last.emit();
    Some(if matches!(last, AcpEvent::Ended(_)) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn take_turn(connection: &mut Connection, instructions: &Instructions) -> Result<AcpEvent, Error> {
    let packet = io::read_to_string(io::stdin()).map_err(failure)?;
    let (session, options) = open_session(connection, instructions.resume.as_deref())?;
    if let Some(model) = &instructions.model
        && let Err(error) = choose_model(connection, &session, &options, model)
    {
        return Ok(AcpEvent::NoModel(error));
    }
    AcpEvent::Opened(session.to_string()).emit();
    // Until now, any updates have only replayed the session's history.
    connection.is_prompting = true;
    connection
        .request("session/prompt", PromptRequest::new(session, vec![packet.into()]))
        .map(AcpEvent::Ended)
}

/// Continues the session if the agent can, and else opens a new one. A correction is complete in
/// itself.
fn open_session(
    connection: &mut Connection,
    resume: Option<&str>,
) -> Result<(SessionId, Vec<SessionConfigOption>), Error> {
    let agent: InitializeResponse =
        connection.request("initialize", InitializeRequest::new(ProtocolVersion::V1))?;
    if agent.protocol_version != ProtocolVersion::V1 {
        return Err(failure(format!(
            "it speaks version {} of the protocol, and not 1",
            agent.protocol_version
        )));
    }
    let (can, folder) = (agent.agent_capabilities, env::current_dir().map_err(failure)?);
    let continued = resume.map(|id| SessionId::new(id.to_owned())).and_then(|id| {
        // Both answers have the same form.
        let answer: Result<LoadSessionResponse, _> = if can.load_session {
            connection.request("session/load", LoadSessionRequest::new(id.clone(), &folder))
        } else {
            can.session_capabilities.resume?;
            connection.request("session/resume", ResumeSessionRequest::new(id.clone(), &folder))
        };
        Some((id, answer.ok()?.config_options.unwrap_or_default()))
    });
    continued.map_or_else(
        || {
            let new: NewSessionResponse =
                connection.request("session/new", NewSessionRequest::new(&folder))?;
            Ok((new.session_id, new.config_options.unwrap_or_default()))
        },
        Ok,
    )
}

fn choose_model(
    connection: &mut Connection,
    session: &SessionId,
    options: &[SessionConfigOption],
    model: &str,
) -> Result<IgnoredAny, Error> {
    match options.iter().find(|it| it.category == Some(SessionConfigOptionCategory::Model)) {
        Some(option) => {
            let request =
                SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), model);
            connection.request("session/set_config_option", request)
        }
        // Some agents have only this method, which came before the options.
        None => {
            connection.request("session/set_model", json!({"sessionId": session, "modelId": model}))
        }
    }
}

fn failure(message: impl ToString) -> Error {
    Error::new(0, message.to_string())
}
