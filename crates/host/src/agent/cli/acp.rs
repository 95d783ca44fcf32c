//! The adapter for an ACP agent, which is driven by the client in [`crate::agent::acp`].

use std::collections::{HashMap, HashSet};

use agent_client_protocol_schema::v1::{
    ContentBlock, Error, ErrorCode, PromptResponse, SessionUpdate, StopReason, ToolCallId,
    ToolCallStatus,
};
use dualloop_core::base::agent::Usage;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::access::MODEL_VENDORS;
use crate::agent::acp::{self, AcpEvent, Instructions};
use crate::agent::stream::{Cause, CliError, Parser, Stage, StreamState, count, start_up_error};
use crate::agent::{Call, Cli, Invocation};

/// Each such agent has its own ways to install and log in, so [`explain`] writes its outages.
pub(crate) const CLI: Cli = Cli {
    name: "acp",
    install: "",
    login: "",
    login_check: &[],
    keys: &[],
    variables: MODEL_VENDORS,
    run_against: None,
    session_variables: &[],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::<Events>::default(),
};

/// Maps phrases in an error to a cause, since the protocol has a code only for a missing login.
const ERROR_PHRASES: &[(&str, Cause)] = &[
    ("401", Cause::Login),
    ("403", Cause::Login),
    ("api key", Cause::Login),
    ("invalid key", Cause::Login),
    ("unauthorized", Cause::Login),
    ("402", Cause::Credit),
    ("quota", Cause::Credit),
    ("429", Cause::Service),
    ("rate limit", Cause::Service),
    ("overloaded", Cause::Service),
    ("unavailable", Cause::Service),
    ("connection error", Cause::Service),
    ("timed out", Cause::Service),
    ("context length", Cause::TooLong),
    ("context window", Cause::TooLong),
];

/// The arguments that make dualloop's own executable drive that command.
pub(crate) fn leading_arguments(command: &[&str]) -> Vec<String> {
    vec![acp::SUBCOMMAND.to_owned(), json!(command).to_string()]
}

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    let instructions = Instructions {
        model: model.map(str::to_owned),
        read_only: call.role.is_read_only(),
        resume: call.resume.map(|conversation| conversation.id.clone()),
    };
    // An agent need not ask before it writes.
    invocation.access.is_read_only = instructions.read_only;
    invocation.argv.push(json!(instructions).to_string());
}

pub(in crate::agent) fn explain(
    name: &str,
    CliError { cause, message: detail }: &CliError,
) -> Option<String> {
    match cause {
        Cause::StartUp => Some(format!(
            "{name} could not start ({detail}); check `acp` under [agents.{name}], and list the \
             folders that it writes in `state`"
        )),
        Cause::Login => Some(format!(
            "{name} has no valid login ({detail}); log in with its own program, or list its key's \
             variable in `pass_env` under [agents.{name}]"
        )),
        _ => None,
    }
}

#[derive(Default)]
struct Events {
    /// The agent's text since its last tool call.
    answer: String,
    /// The titles of the tool calls that are not in the log yet.
    titles: HashMap<ToolCallId, String>,
    shown: HashSet<ToolCallId>,
}

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        match AcpEvent::deserialize(event) {
            Ok(AcpEvent::Opened(id)) => stream.record_conversation(&id),
            Ok(AcpEvent::Update(update)) => self.update(*update, stream),
            Ok(AcpEvent::Refused(title)) => stream.record_tool("Refused", Some(&title)),
            Ok(AcpEvent::Ended(response)) => self.close(response, stream),
            Ok(AcpEvent::NoModel(error)) => {
                stream.stage = Stage::Failed(CliError::new(Cause::Model, &detail(&error)))
            }
            Ok(AcpEvent::Failed(error)) => {
                let cause = match (error.code, &stream.stage) {
                    (ErrorCode::AuthRequired, _) => Cause::Login,
                    (_, Stage::Starting) => Cause::StartUp,
                    _ => {
                        Cause::from_message(ERROR_PHRASES, &detail(&error)).unwrap_or(Cause::Other)
                    }
                };
                stream.stage = Stage::Failed(CliError::new(cause, &detail(&error)));
            }
            Err(_) => {}
        }
    }

    /// An agent that exits at once says why on standard error.
    fn end(&mut self, stderr: &str, stream: &mut StreamState) {
        if let Stage::Failed(CliError { cause: Cause::StartUp, message }) = &mut stream.stage
            && let Some(own) = start_up_error(stderr.lines())
        {
            *message += &format!(": {}", own.message);
        }
    }
}

impl Events {
    fn update(&mut self, update: SessionUpdate, stream: &mut StreamState) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                // Qwen Code reports the tokens of each request here.
                let used = json!(chunk.meta)["usage"].take();
                stream.usage.input_tokens += count(&used["inputTokens"]).min(u32::MAX.into());
                stream.usage.output_tokens += count(&used["outputTokens"]).min(u32::MAX.into());
                if let ContentBlock::Text(piece) = chunk.content
                    && !piece.text.is_empty()
                {
                    self.answer += &piece.text;
                    stream.record_message_piece(
                        &piece.text,
                        self.answer.lines().next_back().unwrap_or_default(),
                    );
                }
            }
            SessionUpdate::ToolCall(call) => {
                // A pending call may get its arguments only in an update.
                let is_complete = call.status != ToolCallStatus::Pending;
                self.titles.insert(call.tool_call_id.clone(), call.title);
                if is_complete {
                    self.show_call(call.tool_call_id, None, call.raw_input, stream);
                }
            }
            SessionUpdate::ToolCallUpdate(call) => {
                self.show_call(call.tool_call_id, call.fields.title, call.fields.raw_input, stream);
            }
            SessionUpdate::UsageUpdate(usage) => {
                // The cost is that of the whole session.
                if let Some(cost) = usage.cost.filter(|it| it.currency == "USD" && it.amount > 0.0)
                {
                    stream.record_totals(Usage { cost_usd: Some(cost.amount), ..stream.totals });
                }
            }
            _ => {}
        }
    }

    /// Adds a tool call to the log, once.
    fn show_call(
        &mut self,
        id: ToolCallId,
        title: Option<String>,
        input: Option<Value>,
        stream: &mut StreamState,
    ) {
        let title = self.titles.remove(&id).or(title).unwrap_or_else(|| "Tool".into());
        if self.shown.insert(id) {
            self.answer.clear();
            let input =
                input.filter(|it| !it["command"].as_str().is_some_and(|it| title.contains(it)));
            stream.record_tool_call(&title, &input.unwrap_or_default());
        }
    }

    fn close(&mut self, response: PromptResponse, stream: &mut StreamState) {
        if let Some(used) = response.usage.filter(|_| stream.usage.input_tokens == 0) {
            stream.usage.input_tokens =
                used.total_tokens.saturating_sub(used.output_tokens).max(used.input_tokens);
            stream.usage.cached_tokens = used.cached_read_tokens.unwrap_or_default();
            stream.usage.output_tokens = used.output_tokens;
        }
        stream.final_text = Some(std::mem::take(&mut self.answer));
        stream.stage = match response.stop_reason {
            StopReason::EndTurn => Stage::Succeeded,
            other => Stage::Failed(CliError::new(
                Cause::Other,
                &format!("it stopped with {}", json!(other)),
            )),
        };
    }
}

fn detail(error: &Error) -> String {
    error.data.as_ref().map_or(error.message.clone(), |data| format!("{}: {data}", error.message))
}
