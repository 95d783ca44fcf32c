//! `[agents.NAME]`: an agent of the user's own, or changes to a built-in one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::read::{OTHER_HINTS, command};
use crate::base::agent::{AgentChoice, BUILT_IN, LLAMA};
use crate::base::node::MAX_SLOTS;
use crate::base::schema_types::{AnyText, Invocation};
use crate::text::toml::{Field, Table};

/// An agent's definition: a program if it has `command` or `acp`, an endpoint if it has `url`, and otherwise
/// changes to the built-in agent of its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(default)]
pub struct AgentDefinition {
    /// A program of your own.
    #[schemars(with = "Option<Invocation>")]
    pub command: Option<Vec<String>>,
    /// A program that speaks the Agent Client Protocol.
    #[serde(default)]
    #[schemars(with = "Option<Invocation>")]
    pub acp: Option<Vec<String>>,
    /// An OpenAI-compatible endpoint, for which dualloop supplies the inner loop.
    pub url: Option<String>,
    /// The variable that holds the endpoint's key.
    pub key_env: Option<String>,
    /// Fields to add to each request to the endpoint, such as `reasoning_effort`.
    #[serde(default)]
    pub request: Map<String, Value>,
    /// The program to run in place of the built-in agent's.
    pub executable: Option<String>,
    /// Extra arguments for a built-in agent's program.
    #[schemars(with = "Vec<AnyText>")]
    pub args: Vec<String>,
    /// Extra environment variables.
    #[schemars(with = "BTreeMap<String, AnyText>")]
    pub env: BTreeMap<String, String>,
    /// Variables that are withheld by default, and that this agent needs. `*` matches any part of a
    /// name.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Folders that this agent may read and write, for its login and its conversations.
    #[serde(default)]
    pub state: Vec<String>,
    /// The model to use when the agent is named without one.
    pub model: Option<String>,
    /// The most slots that it may have at once.
    #[schemars(range(min = 1, max = MAX_SLOTS))]
    pub slots: Option<u32>,
}

impl AgentDefinition {
    /// Whether the agent of that name is a model endpoint, not a program.
    pub fn is_endpoint(&self, name: &str) -> bool {
        is_endpoint(name, self.command.is_some() || self.acp.is_some(), self.url.is_some())
    }
}

fn is_endpoint(name: &str, has_command: bool, has_url: bool) -> bool {
    !has_command && (has_url || name == LLAMA)
}

pub(super) fn read(table: Table, agents: &mut BTreeMap<String, AgentDefinition>) {
    for field in table.fields() {
        agent(field, agents.entry(field.key.to_owned()).or_default());
    }
}

fn agent(field: Field, agent: &mut AgentDefinition) -> Option<()> {
    let name = field.key;
    if !name.parse::<AgentChoice>().is_ok_and(|choice| choice.model.is_none()) {
        return field.refuse("this cannot be an agent's name; use one word, with no `:`");
    }
    let mut table = field.table()?;
    let has_acp = table.has("acp") || agent.acp.is_some();
    let has_command = table.has("command") || agent.command.is_some();
    if has_acp && has_command {
        field.refuse::<()>("this agent has both `command` and `acp`; keep one");
    }
    let has_command = has_command || has_acp;
    let has_url = table.has("url") || agent.url.is_some();
    let is_endpoint = is_endpoint(name, has_command, has_url);
    let is_cli = !has_command && !is_endpoint;
    if is_cli && !BUILT_IN.contains(&name) {
        field.refuse::<()>(
            "`command` is missing; add a line such as `command = [\"python3\", \"/path/to/worker.py\"]`, \
             `acp` for a program that speaks the Agent Client Protocol, or `url` for an OpenAI-compatible endpoint",
        );
    }
    let only_if = |fits: bool, field: Field<'_>, whom: &str| match fits {
        true => Some(()),
        false => field.refuse(format_args!("`{}` is only for {whom}; remove it", field.key)),
    };
    let for_endpoint =
        |field| only_if(is_endpoint, field, "an agent with a `url` and no `command`");
    let for_cli = |field| only_if(is_cli, field, "a built-in agent with no `command` or `url`");

    table.set("command", &mut agent.command, |field| command(field).map(Some));
    table.set("acp", &mut agent.acp, |field| command(field).map(Some));
    table.set("url", &mut agent.url, |field| for_endpoint(field).and(url(field)).map(Some));
    table.set("key_env", &mut agent.key_env, |field| {
        for_endpoint(field).and(field.parsed_by(key_variable)).map(Some)
    });
    agent.request.extend(
        table
            .get("request", |field| for_endpoint(field).and(field.json_object()))
            .unwrap_or_default(),
    );
    table.set("executable", &mut agent.executable, |f| for_cli(f).and(f.text()).map(Some));
    table.set("args", &mut agent.args, |field| {
        for_cli(field).and(field.list(|word| word.string().map(str::to_owned)))
    });
    table.set("model", &mut agent.model, |field| {
        field.parsed_by(|model| format!("{name}:{model}").parse().map(|c: AgentChoice| c.model))
    });
    table.set("pass_env", &mut agent.pass_env, variable_patterns);
    table.set("state", &mut agent.state, Field::texts);
    table.set("slots", &mut agent.slots, |field| field.number(1..=MAX_SLOTS).map(Some));
    if let Some(variables) = table.get("env", Field::table) {
        agent.env.extend(variables.fields().filter_map(variable));
    }
    table.finish(&OTHER_HINTS);
    Some(())
}

fn url(field: Field) -> Option<String> {
    field.parsed_by(|url| match url.split_once("://") {
        Some(("http" | "https", rest))
            if !rest.is_empty() && !rest.contains(char::is_whitespace) =>
        {
            Ok(url.to_owned())
        }
        _ => Err("this is not a web address; write one such as `http://127.0.0.1:8080/v1`"),
    })
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn key_variable(text: &str) -> Result<String, &'static str> {
    let wrong = "this is not a variable's name; put the key in a variable, and name that here";
    is_variable_name(text).then(|| text.to_owned()).ok_or(wrong)
}

pub(super) fn variable_patterns(field: Field) -> Option<Vec<String>> {
    let wrong = "this is not a variable's name; write only the name, as in `DB_PASSWORD` or `DB_*`";
    let pattern = |text: &str| {
        is_variable_name(&text.replace('*', "_")).then(|| text.to_owned()).ok_or(wrong)
    };
    field.list(|item| item.parsed_by(pattern))
}

fn variable(field: Field) -> Option<(String, String)> {
    if !is_variable_name(field.key) {
        return field.refuse("this cannot be a variable's name; use letters, digits and `_`");
    }
    Some((field.key.to_owned(), field.string()?.to_owned()))
}
