//! A model's server, through the inner loop that [`crate::agent::llama`] supplies.

use dualloop_core::base::agent::LLAMA;
use dualloop_core::config::AgentDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::llama::{self, Endpoint, Event, Instructions};
use crate::agent::stream::{Cause, Parser, Reset, Stage, StreamState, Trouble};
use crate::agent::{Call, Cli, Invocation};

/// It has no program to install, log in to or ask: [`explain`] words its outages, and `doctor`
/// probes its server.
pub(crate) const CLI: Cli = Cli {
    name: LLAMA,
    install: "",
    login: "",
    login_check: &[],
    keys: &[],
    run_against: None,
    session_variables: &[],
    smallest_cap_usd: Some(0.0),
    prepare,
    parser: || Box::new(Events),
};

/// The arguments that make the loop of our own program.
pub(crate) fn leading_arguments(definition: &AgentDefinition) -> Vec<String> {
    vec![llama::SUBCOMMAND.to_owned(), json!(Endpoint::of(definition)).to_string()]
}

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    let order = Instructions {
        model: model.map(str::to_owned),
        read_only: call.role.is_read_only(),
        files: call.packet.map(|packet| packet.files.clone()).unwrap_or_default(),
        checks: call.packet.map(|packet| packet.checks.clone()).unwrap_or_default(),
        budget_usd: call.budget_usd,
        price: call.price,
    };
    invocation.argv.push(json!(order).to_string());
}

/// An outage's message. A server has nothing to install or log in to, only settings.
pub(in crate::agent) fn explain(name: &str, Trouble { cause, message: said }: &Trouble) -> String {
    let table = format!("under [agents.{name}]");
    match cause {
        Cause::StartUp => format!("{name} cannot be used ({said}); check `url` {table}"),
        Cause::Login => format!(
            "{name} has no valid key ({said}); put one in the variable that `key_env` names {table}"
        ),
        Cause::Credit => {
            format!("{name} has no credit ({said}); add some to its account, or use another agent")
        }
        Cause::Model => format!(
            "{name} cannot use that model ({said}); check `model` and `url` {table}, or name \
             another model, as in `--agent {name}:MODEL`"
        ),
        Cause::UsageLimit(_) | Cause::Service | Cause::TooLong | Cause::Other => {
            format!("{name} is unavailable for now ({said})")
        }
    }
}

struct Events;

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        let Ok(event) = Event::deserialize(event) else { return };
        match event {
            Event::Doing { text } => {
                stream.stage = Stage::Working;
                stream.doing(&text);
            }
            Event::Used(usage) => stream.usage = stream.usage + usage,
            Event::Finished { text } => {
                stream.saying(&text);
                stream.final_text = Some(text);
                stream.stage = Stage::Succeeded;
            }
            Event::Failed(failure) => stream.stage = ending(&failure),
        }
    }
}

fn ending(failure: &llama::Failure) -> Stage {
    let cause = match failure.cause {
        llama::Cause::Budget => return Stage::Capped,
        llama::Cause::Address => Cause::StartUp,
        llama::Cause::Key => Cause::Login,
        llama::Cause::Credit => Cause::Credit,
        llama::Cause::Model => Cause::Model,
        llama::Cause::LimitUntil(end) => Cause::UsageLimit(Reset::At(end)),
        llama::Cause::Service => Cause::Service,
        llama::Cause::TooLong => Cause::TooLong,
        llama::Cause::NoTools | llama::Cause::Other => Cause::Other,
    };
    Stage::Failed(Trouble::new(cause, &failure.message))
}
