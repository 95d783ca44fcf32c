//! The adapter for a model server, which is driven by the inner loop in [`crate::agent::llama`].

use dualloop_core::base::agent::LLAMA;
use dualloop_core::config::AgentDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::llama::{self, Endpoint, Instructions, LlamaEvent};
use crate::agent::stream::{Cause, CliError, Parser, Reset, Stage, StreamState};
use crate::agent::{Call, Cli, Invocation};

/// This agent has no program to install, log in to or query. [`explain`] writes its outage
/// messages, and `doctor` probes its server.
pub(crate) const CLI: Cli = Cli {
    name: LLAMA,
    install: "",
    login: "",
    login_check: &[],
    keys: &[],
    variables: &[],
    run_against: None,
    session_variables: &[],
    smallest_cap_usd: Some(0.0),
    prepare,
    parser: || Box::new(Events),
};

/// The arguments that make dualloop's own executable run the inner loop.
pub(crate) fn leading_arguments(definition: &AgentDefinition) -> Vec<String> {
    vec![llama::SUBCOMMAND.to_owned(), json!(Endpoint::of(definition)).to_string()]
}

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    let instructions = Instructions {
        model: model.map(str::to_owned),
        read_only: call.role.is_read_only(),
        files: call.packet.map(|packet| packet.files.clone()).unwrap_or_default(),
        checks: call.packet.map(|packet| packet.checks.clone()).unwrap_or_default(),
        budget_usd: call.budget_usd,
        price: call.price,
    };
    invocation.argv.push(json!(instructions).to_string());
}

/// Writes an outage's message. The remedy is always a setting, since a server has nothing to
/// install or log in to.
pub(in crate::agent) fn explain(
    name: &str,
    CliError { cause, message: detail }: &CliError,
) -> String {
    let table = format!("under [agents.{name}]");
    match cause {
        Cause::StartUp => format!("{name} cannot be used ({detail}); check `url` {table}"),
        Cause::Login => format!(
            "{name} has no valid key ({detail}); put one in the variable that `key_env` names \
             {table}"
        ),
        Cause::Credit => {
            format!(
                "{name} has no credit ({detail}); add some to its account, or use another agent"
            )
        }
        Cause::Model => format!(
            "{name} cannot use that model ({detail}); check `model` and `url` {table}, or name \
             another model, as in `--agent {name}:MODEL`"
        ),
        Cause::UsageLimit(_) | Cause::Service | Cause::TooLong | Cause::Other => {
            format!("{name} is unavailable for now ({detail})")
        }
    }
}

struct Events;

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        let Ok(event) = LlamaEvent::deserialize(event) else { return };
        match event {
            LlamaEvent::Doing { text } => {
                stream.stage = Stage::Working;
                stream.record_action(&text);
            }
            LlamaEvent::Used(usage) => stream.usage = stream.usage + usage,
            LlamaEvent::Finished { text } => {
                stream.record_message(&text);
                stream.final_text = Some(text);
                stream.stage = Stage::Succeeded;
            }
            LlamaEvent::Failed(failure) => stream.stage = stage_after(&failure),
        }
    }
}

fn stage_after(failure: &llama::LlamaFailure) -> Stage {
    let cause = match failure.cause {
        llama::FailureCause::Budget => return Stage::Capped,
        llama::FailureCause::Address => Cause::StartUp,
        llama::FailureCause::Key => Cause::Login,
        llama::FailureCause::Credit => Cause::Credit,
        llama::FailureCause::Model => Cause::Model,
        llama::FailureCause::LimitUntil(end) => Cause::UsageLimit(Reset::At(end)),
        llama::FailureCause::Service => Cause::Service,
        llama::FailureCause::TooLong => Cause::TooLong,
        llama::FailureCause::NoTools | llama::FailureCause::Other => Cause::Other,
    };
    Stage::Failed(CliError::new(cause, &failure.message))
}
