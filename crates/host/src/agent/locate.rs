//! Finds an agent's executable from its name, or explains why there is none.

use std::ffi::OsStr;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::{AgentChoice, BUILT_IN};
use dualloop_core::config::AgentDefinition;

use super::cli::{acp, llama};
use super::{Agent, CLIS, Kind};
use crate::sys::places::{expand_home, resolve_user_path};
use crate::sys::process;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    #[error(
        "there is no agent `{name}`; use a built-in one ({}), or define it in dualloop.toml \
         with `command = [\"program\", \"argument\"]` under `[agents.{name}]`",
        BUILT_IN.join(", ")
    )]
    Unknown { name: String },
    #[error("the agent `{name}` is not on the PATH; install it with `{install}`")]
    NotInstalled { name: String, install: &'static str },
    #[error("the agent `{name}` has an empty `command`; name a program under `[agents.{name}]`")]
    EmptyCommand { name: String },
    #[error(
        "the agent `{name}` runs `{program}`, which is not on the PATH; install it, or give its \
         path (as in `./{program}`) in `command` under `[agents.{name}]`"
    )]
    NotOnPath { name: String, program: String },
    #[error(
        "the agent `{name}` runs `{path}`, but there is no such file; correct `command` under \
         `[agents.{name}]`, where the program and each argument are separate strings"
    )]
    NoSuchFile { name: String, path: Utf8PathBuf },
    #[error(
        "the agent `{name}` runs `{path}`, which is not executable; use `chmod +x`, or put its \
         interpreter first in `command` under `[agents.{name}]`"
    )]
    NotExecutable { name: String, path: Utf8PathBuf },
    #[error(
        "the agent `{name}` runs `{program}`, which {problem}; correct or remove `executable` \
         under `[agents.{name}]`"
    )]
    BadExecutable { name: String, program: String, problem: &'static str },
    #[error(
        "the agent `{name}` runs `{program}`, which cannot be found or run; install it, or correct \
         `acp` under `[agents.{name}]`"
    )]
    NoAcpProgram { name: String, program: String },
    #[error("the agent `{name}` is part of dualloop, whose own program cannot be found: {reason}")]
    NoOwnProgram { name: String, reason: String },
}

pub(super) fn agent(
    choice: &AgentChoice,
    definition: &AgentDefinition,
    root: &Utf8Path,
    search_path: Option<&OsStr>,
) -> Result<Agent, AgentError> {
    let name = choice.name.clone();
    // Links stay unresolved: version managers choose what to run by the name they were called by.
    let find = |program: &str| {
        let found = which::which_in_all(program, search_path, root).ok()?;
        found.filter_map(|path| Utf8PathBuf::try_from(path).ok()).map(|path| root.join(path)).next()
    };
    let mut definition = definition.clone();
    for folder in &mut definition.state {
        *folder = resolve_user_path(folder, root).into_string();
    }
    let (program, kind) = match definition.command.as_deref() {
        Some([]) => return Err(AgentError::EmptyCommand { name }),
        Some([program, arguments @ ..]) => (
            find(program).ok_or_else(|| why_not_found(name, program, root))?,
            Kind::Command { arguments: arguments.to_vec() },
        ),
        None if let Some([program, arguments @ ..]) = definition.acp.as_deref() => {
            let missing =
                || AgentError::NoAcpProgram { name: name.clone(), program: program.clone() };
            let program = find(program).ok_or_else(missing)?;
            let command =
                [program.as_str()].into_iter().chain(arguments.iter().map(String::as_str));
            definition.args = acp::leading_arguments(&Vec::from_iter(command));
            (own_program(name)?, Kind::BuiltIn(&acp::CLI))
        }
        None if definition.is_endpoint(&name) => {
            definition.args = llama::leading_arguments(&definition);
            (own_program(name)?, Kind::BuiltIn(&llama::CLI))
        }
        None => {
            let Some(cli) = CLIS.iter().find(|cli| cli.name == name) else {
                return Err(AgentError::Unknown { name });
            };
            let program = match definition
                .executable
                .as_deref()
                .map(|typed| expand_home(typed).into_string())
            {
                Some(program) => find(&program).ok_or_else(|| bad_executable(name, program, root)),
                None => {
                    find(cli.name).ok_or(AgentError::NotInstalled { name, install: cli.install })
                }
            };
            (program?, Kind::BuiltIn(cli))
        }
    };
    let model = choice.model.clone().or_else(|| definition.model.clone());
    Ok(Agent { name: choice.name.clone(), program, model, definition, kind })
}

fn own_program(name: String) -> Result<Utf8PathBuf, AgentError> {
    process::own_program()
        .and_then(|path| path.try_into().map_err(std::io::Error::other))
        .map_err(|error| AgentError::NoOwnProgram { name, reason: error.to_string() })
}

fn bad_executable(name: String, program: String, root: &Utf8Path) -> AgentError {
    if !program.contains('/') {
        let problem = "is not on the PATH (a file in the repository starts with `./`)";
        return AgentError::BadExecutable { name, program, problem };
    }
    let path: Utf8PathBuf = root.join(program).components().collect();
    let problem = match path.metadata() {
        Ok(found) if found.is_dir() => "is a folder",
        Ok(_) => "is not executable (use `chmod +x`)",
        Err(_) => "does not exist",
    };
    AgentError::BadExecutable { name, program: path.into_string(), problem }
}

fn why_not_found(name: String, program: &str, root: &Utf8Path) -> AgentError {
    let path: Utf8PathBuf = root.join(program).components().collect();
    if program.is_empty() {
        AgentError::EmptyCommand { name }
    } else if !program.contains('/') {
        AgentError::NotOnPath { name, program: program.to_owned() }
    } else if path.is_file() {
        AgentError::NotExecutable { name, path }
    } else {
        AgentError::NoSuchFile { name, path }
    }
}
