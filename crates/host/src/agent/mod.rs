//! Agents: the command line that starts one, and what its output means.
//!
//! Nothing here starts a process. Each built-in CLI is one file, holding a [`Cli`] and a
//! [`Parser`] of its events; any other program is run as the user's `command` says.

mod access;
mod call_id;
mod lines;
mod locate;
mod log_reader;
mod probe;
mod reader;
mod steps;
mod stream;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::{AgentChoice, Conversation, Role};
use dualloop_core::config::models::Price;
use dualloop_core::config::{AgentDefinition, Settings};
use dualloop_core::plan::Packet;

pub use self::access::{Access, Home};
pub use self::call_id::CallId;
pub use self::locate::AgentError;
pub(crate) use self::log_reader::LogReader;
pub use self::reader::{AgentStatus, Reader, Transcript};
pub use self::steps::LogStep;
use self::stream::Parser;
use crate::sys::error::Error;

const CLIS: &[&Cli] = &[
    &cli::claude::CLI,
    &cli::codex::CLI,
    &cli::copilot::CLI,
    &cli::gemini::CLI,
    &cli::opencode::CLI,
    &cli::agy::CLI,
    &cli::llama::CLI,
];

const MODEL_VARIABLE: &str = "DUALLOOP_MODEL";

/// A built-in agent's command-line program.
#[derive(Debug)]
pub(crate) struct Cli {
    /// The agent's name, and its executable's.
    name: &'static str,
    /// The shell command that installs or updates it.
    pub install: &'static str,
    /// The shell command that logs in.
    pub login: &'static str,
    /// The arguments that make it exit 0 if it is logged in, with no model call. Empty if it has no
    /// such check.
    pub login_check: &'static [&'static str],
    /// The usual API key variables, with which it works without a login.
    keys: &'static [&'static str],
    /// The secret variables that it keeps, by name or by a pattern with `*`.
    variables: &'static [&'static str],
    /// The version that this adapter was run against, if any was.
    pub run_against: Option<&'static str>,
    /// The variables that it sets for its own children. They are unset for a worker, because
    /// inherited values describe another session.
    session_variables: &'static [&'static str],
    /// The smallest budget cap that it accepts, or `None` if it has no option for one.
    smallest_cap_usd: Option<f64>,
    /// Adds the CLI's arguments and variables to an invocation.
    prepare: fn(&mut Invocation, model: Option<&str>, &Call),
    parser: fn() -> Box<dyn Parser>,
}

/// An agent whose executable has been found.
#[derive(Clone, Debug)]
pub struct Agent {
    name: String,
    program: Utf8PathBuf,
    model: Option<String>,
    definition: AgentDefinition,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    BuiltIn(&'static Cli),
    Command { arguments: Vec<String> },
}

/// The parameters of one call to an agent.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// In a read-only role a built-in agent can write nothing, so its result is its last message.
    pub role: Role,
    /// The call's packet, for an agent that needs its fields as well as the prompt.
    pub packet: Option<&'a Packet>,
    pub workdir: &'a Utf8Path,
    /// Further folders that it must be able to write. None may lie within a `.git`, where
    /// claude's file tools refuse to write whatever they are granted.
    pub writable: &'a [Utf8PathBuf],
    /// What it must not read, for an agent that has its own sandbox.
    pub hidden: &'a [Utf8PathBuf],
    /// The subfolders with instructions of their own, in which the packet has files.
    pub instructed: &'a [Utf8PathBuf],
    pub resume: Option<&'a Conversation>,
    /// What this call may spend, in US dollars, for a CLI that accepts a budget cap.
    pub budget_usd: Option<f64>,
    /// The model's price, for an agent that has to compute its cost from tokens.
    pub price: Option<Price>,
    pub call_id: &'a CallId,
}

/// How to start the agent, in the call's `workdir`.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Inherited variables to remove. None of them is in `env`.
    pub unset: Vec<String>,
    /// The dotenv file that it would load by itself in the user's terminal.
    pub env_file: Option<Utf8PathBuf>,
    /// The agent's own key variables, which it keeps even if an endpoint's `key_env` names them.
    pub keys: Vec<String>,
    /// Converts the packet's text to the agent's standard input. With `None`, the input is empty.
    pub input: Option<fn(&str) -> String>,
    /// Whether the agent sets up its own sandbox. If so it must not run in ours, where that would
    /// fail.
    pub has_own_sandbox: bool,
    pub access: Access,
    /// Files that it needs, to be written before it starts.
    pub files: Vec<(Utf8PathBuf, String)>,
    /// Links that it needs, each with its target.
    pub links: Vec<(Utf8PathBuf, Utf8PathBuf)>,
}

impl Invocation {
    fn args<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) {
        self.argv.extend(arguments.into_iter().map(str::to_owned));
    }

    /// Adds the flag once for each value, and so not at all for `None`.
    fn option<'a>(&mut self, flag: &'a str, values: impl IntoIterator<Item = &'a str>) {
        self.args(values.into_iter().flat_map(|value| [flag, value]));
    }

    /// Inserts a subcommand before the user's arguments, which are meant for that subcommand.
    fn subcommand(&mut self, name: &str) {
        self.argv.insert(1, name.to_owned());
    }

    /// Sets a variable, unless the user's `env` already does.
    fn set(&mut self, variable: &str, value: &str) {
        self.env.entry(variable.to_owned()).or_insert_with(|| value.to_owned());
    }

    /// Links these entries of `from` into `to`, where they exist. Returns whether any does.
    fn link(&mut self, names: &[&str], from: &Utf8Path, to: &Utf8Path) -> bool {
        let found = Vec::from_iter(names.iter().filter(|name| from.join(name).exists()));
        self.links.extend(found.iter().map(|name| (to.join(name), from.join(name))));
        !found.is_empty()
    }

    /// The absolute path in that variable, as the agent will see it.
    fn path_in(&self, variable: &str) -> Option<Utf8PathBuf> {
        match self.env.get(variable) {
            Some(value) => Some(Utf8PathBuf::from(value)).filter(|path| path.is_absolute()),
            None => crate::sys::places::path_in(variable),
        }
    }

    /// The folder that the variable names, or else the usual one under the home folder.
    fn folder(&self, variable: &str, in_home: &str) -> Option<Utf8PathBuf> {
        self.path_in(variable).or_else(|| Some(self.path_in("HOME")?.join(in_home)))
    }
}

pub(crate) fn find_agent(
    choice: &AgentChoice,
    settings: &Settings,
    root: &Utf8Path,
) -> Result<Agent, Error> {
    Agent::resolve(choice, &settings.definition_of(&choice.name), root)
        .map_err(|error| Error::Settings(error.to_string()))
}

impl Agent {
    /// Finds the agent's executable without running it.
    ///
    /// The user's `command` wins over a built-in agent of the same name. A relative path to a
    /// program starts at `root`.
    pub fn resolve(
        choice: &AgentChoice,
        definition: &AgentDefinition,
        root: &Utf8Path,
    ) -> Result<Self, AgentError> {
        locate::agent(choice, definition, root, std::env::var_os("PATH").as_deref())
    }

    /// Whether it is the user's own program, whose output is never interpreted.
    pub fn is_command(&self) -> bool {
        matches!(self.kind, Kind::Command { .. })
    }

    /// Whether it is a coding agent's CLI, which reads the project's instructions by itself.
    pub(crate) fn is_cli(&self) -> bool {
        !self.is_command() && !self.is_endpoint()
    }

    /// The smallest budget cap that it accepts, in US dollars. `None` if it has no option for one.
    pub(crate) fn smallest_cap_usd(&self) -> Option<f64> {
        match &self.kind {
            Kind::BuiltIn(cli) => cli.smallest_cap_usd,
            Kind::Command { .. } => None,
        }
    }

    fn is_endpoint(&self) -> bool {
        self.definition.is_endpoint(&self.name)
    }

    pub fn invocation(&self, call: &Call) -> Invocation {
        let mut invocation =
            Invocation { env: self.definition.env.clone(), ..Invocation::default() };
        invocation.args([self.program.as_str()]);
        invocation.keys = self.key_variables().into_iter().map(str::to_owned).collect();
        // Some programs believe this over their real working directory.
        invocation.set("PWD", call.workdir.as_str());
        match &self.model {
            Some(model) => invocation.set(MODEL_VARIABLE, model),
            None => invocation.unset.push(MODEL_VARIABLE.to_owned()),
        }
        match &self.kind {
            Kind::Command { arguments } => invocation.argv.extend_from_slice(arguments),
            Kind::BuiltIn(cli) => {
                invocation.input = Some(str::to_owned);
                invocation.unset.extend(cli.session_variables.iter().map(|&name| name.to_owned()));
                invocation.argv.extend_from_slice(&self.definition.args);
                (cli.prepare)(&mut invocation, self.model.as_deref(), call);
            }
        }
        self.grant_access(&mut invocation);
        invocation.unset.retain(|name| !invocation.env.contains_key(name));
        invocation
    }

    /// A reader for the output of a call with the same `resume` and `call_id`.
    pub fn reader(&self, resume: Option<&Conversation>, call_id: &CallId) -> Reader {
        match &self.kind {
            Kind::Command { .. } => Reader::of_text(),
            Kind::BuiltIn(_) if self.is_endpoint() => Reader::of_endpoint(&self.name),
            Kind::BuiltIn(_) if self.definition.acp.is_some() => Reader::of_acp(&self.name, resume),
            Kind::BuiltIn(cli) => Reader::of_events(cli, resume).with_call_id(call_id),
        }
    }
}

pub mod acp;
pub mod cli;
pub mod llama;
#[cfg(test)]
mod replay;
#[cfg(test)]
mod tests;
