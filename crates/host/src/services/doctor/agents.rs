//! Checks each agent's executable, version and login. Only agents that the user named are run.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::process::Output;
use std::time::Duration;
use std::{env, panic, thread};

use camino::Utf8Path;
use dualloop_core::base::agent::{AgentChoice, BUILT_IN};
use dualloop_core::config::{AgentDefinition, Reviewer, Settings};
use dualloop_core::text::one_line;

use super::{Health, Observation, version_in};
use crate::agent::{Agent, Cli, llama};
use crate::sys::process::capture;

/// The timeout for a probe. Some CLIs unpack themselves on their first start.
const TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn examine(
    named: &[AgentChoice],
    settings: &Settings,
    root: &Utf8Path,
) -> Vec<Observation> {
    let named = if named.is_empty() { in_settings(settings) } else { named.iter().collect() };
    let definition = |name: &str| settings.definition_of(name);
    let (mut observations, mut resolved) = (Vec::new(), BTreeMap::new());
    for choice in &named {
        match settings.resolve_alias(choice) {
            Ok(choice) => {
                // A program is the same for all its models, but a server may lack one of them.
                let is_endpoint = definition(&choice.name).is_endpoint(&choice.name);
                let model = choice.model.clone().filter(|_| is_endpoint);
                resolved.insert((choice.name.clone(), model), choice);
            }
            Err(error) => observations.push(Health::Problem.of(&choice.name, error.to_string())),
        }
    }
    thread::scope(|scope| {
        let examine = |choice: &AgentChoice| agent(choice, &definition(&choice.name), root);
        let probes: Vec<_> =
            resolved.values().map(|choice| scope.spawn(move || examine(choice))).collect();
        observations.extend(probes.into_iter().flat_map(joined));
    });
    if named.is_empty() {
        observations.push(
            Health::Warning
                .of("agent", "none is named, and dualloop never picks one for you")
                .remedy("Set `agent` in dualloop.toml, or pass `--agent NAME`."),
        );
    }
    for &name in BUILT_IN.iter().filter(|name| !named.iter().any(|choice| choice.name == **name)) {
        let choice = AgentChoice::named(name);
        if !definition(name).is_endpoint(name)
            && let Ok(agent) = Agent::resolve(&choice, &definition(name), root)
            && agent.cli().is_some()
        {
            let message = format!("found at {}; not named, so not run", agent.program());
            observations.push(Health::Note.of(name, message));
        }
    }
    observations
}

fn in_settings(settings: &Settings) -> Vec<&AgentChoice> {
    let reviewer = match &settings.reviewer {
        Reviewer::Agent(reviewer) => Some(reviewer),
        Reviewer::Default | Reviewer::None => None,
    };
    settings
        .agent
        .iter()
        .chain(reviewer)
        .chain(&settings.planner)
        .chain(&settings.council)
        .chain(settings.tasks.values().flat_map(|task| &task.agent))
        .collect()
}

fn joined<T>(probe: thread::ScopedJoinHandle<T>) -> T {
    probe.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}

fn agent(choice: &AgentChoice, definition: &AgentDefinition, root: &Utf8Path) -> Vec<Observation> {
    let name = choice.name.as_str();
    if definition.is_endpoint(name) {
        let model = choice.model.clone();
        return vec![endpoint(name, &AgentDefinition { model, ..definition.clone() })];
    }
    let agent = match Agent::resolve(choice, definition, root) {
        Ok(agent) => agent,
        Err(error) => return vec![Health::Problem.of(name, error.to_string())],
    };
    let Some(cli) = agent.cli() else {
        return vec![Health::Ok.of(name, format!("{}: found, not run", agent.program()))];
    };
    thread::scope(|scope| {
        let login = scope.spawn(|| login(name, &agent, cli, definition));
        let (version, login) = (version(name, &agent, cli), joined(login));
        if version.health == Health::Problem { vec![version] } else { vec![version, login] }
    })
}

fn endpoint(name: &str, definition: &AgentDefinition) -> Observation {
    match llama::probe(definition) {
        Ok(served) => Health::Ok.of(name, served),
        Err(reason) => Health::Problem.of(name, reason).remedy(format!(
            "Start its server, or correct `url`, `model` and `key_env` under [agents.{name}]."
        )),
    }
}

fn run_probe(agent: &Agent, arguments: &[&str]) -> io::Result<Output> {
    capture(&mut agent.probe_command(arguments), &[], Some(TIMEOUT))
}

fn version(name: &str, agent: &Agent, cli: &Cli) -> Observation {
    let program = agent.program();
    let broken = |health: Health, message: String| {
        health.of(name, message).remedy(format!("Install it again with `{}`.", cli.install))
    };
    let output = match run_probe(agent, &["--version"]) {
        Ok(output) => output,
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            return broken(Health::Warning, error.to_string());
        }
        Err(error) => return broken(Health::Problem, error.to_string()),
    };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].join(&b'\n')).into_owned();
    if !output.status.success() {
        let message = format!("`{program} --version` failed ({}): {text}", output.status);
        return broken(Health::Problem, one_line(&message, 300));
    }
    let version = version_in(&text).unwrap_or("an unknown version");
    let found = format!("{version} at {program}");
    match cli.run_against {
        Some(tried) if tried == version => Health::Ok.of(name, found),
        Some(tried) => Health::Note.of(name, format!("{found}; dualloop was run against {tried}")),
        None => Health::Warning
            .of(name, format!("{found}; dualloop was not run against the real program"))
            .remedy(format!(
                "Its support follows its documents. Try it with `dualloop demo --agent {name}`."
            )),
    }
}

fn login(name: &str, agent: &Agent, cli: &Cli, definition: &AgentDefinition) -> Observation {
    let subject = format!("{name} login");
    let is_set = |key: &&str| {
        let value = definition.env.get(*key).cloned().or_else(|| env::var(key).ok());
        value.is_some_and(|value| !value.is_empty())
    };
    let key = agent.key_variables().into_iter().find(is_set);
    let answer = (!cli.login_check.is_empty()).then(|| run_probe(agent, cli.login_check));
    let log_in = cli.login;
    match (answer, key) {
        (Some(Ok(output)), _) if output.status.success() => {
            Health::Ok.of(&subject, "it says that it is logged in; no request was made")
        }
        (_, Some(key)) => Health::Ok.of(&subject, format!("{key} is set; the key was not tried")),
        (Some(Ok(_)), None) => Health::Warning
            .of(
                &subject,
                "it says that it is not logged in, which it may say with a custom provider too",
            )
            .remedy(format!("Run `{log_in}`, unless you have set up such a provider.")),
        (Some(Err(error)), None) => Health::Warning
            .of(&subject, format!("not known: {error}"))
            .remedy(format!("Run `{name} {}` yourself.", cli.login_check.join(" "))),
        (None, None) => Health::Note.of(
            &subject,
            format!(
                "not known, as it has no way to ask; if you have not logged in, run `{log_in}`"
            ),
        ),
    }
}
