//! `dualloop doctor`: checks everything that a run needs. It calls no model, and runs the
//! project's commands only if asked to.

mod agents;
mod commands;
mod git;
mod machine;
mod nodes;
mod records;
mod trial;

use camino::Utf8Path;
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::config::Settings;
use serde::Serialize;

use super::tasks;
use crate::git::Repo;
use crate::store::input;
use crate::sys::error::Error;

/// The result of one of `doctor`'s checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Observation {
    pub subject: String,
    pub health: Health,
    pub message: String,
    /// What to do about it. `None` if nothing is wrong, or if the message includes the remedy.
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Neither good nor bad, or not known.
    Note,
    Warning,
    /// A run would fail.
    Problem,
}

impl Health {
    fn of(self, subject: &str, message: impl Into<String>) -> Observation {
        Observation { subject: subject.into(), health: self, message: message.into(), remedy: None }
    }
}

impl Observation {
    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Reports an error as a problem. It needs no remedy, since our errors say what to do next.
    fn of_error(subject: &str, error: &Error) -> Self {
        Health::Problem.of(subject, error.to_string())
    }
}

/// Examines the set-up as seen from `folder`. Any `named` agents replace those in the settings.
pub fn examine(folder: &Utf8Path, named: &[AgentChoice], runs_checks: bool) -> Vec<Observation> {
    let (mut observations, repo) = git::examine(folder);
    let root = repo.as_ref().map(Repo::root);
    let (observation, settings) = settings(root);
    observations.push(observation);
    // Skip these if the settings are invalid: the defaults could start programs that the user did
    // not intend.
    if let Some(settings) = &settings {
        let mut agents = agents::examine(named, settings, root.unwrap_or(folder));
        let nodes = nodes::examine(settings, root.unwrap_or(folder), &mut agents);
        observations.extend(agents.into_iter().chain(nodes));
        observations.push(machine::sandbox(settings.sandbox.mode, repo.as_ref()));
        if let Some(repo) = &repo {
            let is_run = |it: &Observation| {
                runs_checks && it.subject != "fix" && it.health != Health::Warning
            };
            let found = commands::examine(&settings.project, repo.root());
            observations.extend(found.into_iter().filter(|it| !is_run(it)));
            observations
                .extend(runs_checks.then(|| trial::examine(repo, settings)).into_iter().flatten());
            let faults = settings
                .tasks
                .iter()
                .filter_map(|(name, task)| tasks::validate(repo, settings, name, task).err());
            observations.extend(faults.map(|fault| Health::Problem.of("tasks", fault.to_string())));
        }
    }
    observations.extend(repo.iter().flat_map(records::examine));
    observations.push(machine::disk(repo.as_ref(), folder));
    observations
}

fn settings(root: Option<&Utf8Path>) -> (Observation, Option<Settings>) {
    const SUBJECT: &str = "settings";
    let parsed = match input::settings(root) {
        Ok(parsed) => parsed,
        Err(error) => {
            let remedy =
                "Correct the file. Agents, sandbox and checks are examined once it is valid.";
            return (Observation::of_error(SUBJECT, &error).remedy(remedy), None);
        }
    };
    let files: Vec<_> = input::settings_files(root).map(String::from).collect();
    let observation = if !parsed.warnings.is_empty() {
        Health::Warning.of(SUBJECT, parsed.warnings.to_string())
    } else if files.is_empty() {
        Health::Note.of(SUBJECT, "there is no settings file, so the defaults apply")
    } else {
        Health::Ok.of(SUBJECT, files.join(", "))
    };
    (observation, Some(parsed.value))
}

/// The first word that looks like `2.39.5`, with any suffix.
fn version_in(text: &str) -> Option<&str> {
    let words = text.split_whitespace();
    let mut words = words.map(|word| word.trim_start_matches('v').trim_end_matches(['.', ',']));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'))
}
