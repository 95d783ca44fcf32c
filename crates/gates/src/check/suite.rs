//! The checks that a change has to pass, in the order in which they run.

use std::collections::BTreeMap;

use dualloop_core::config::ProjectSettings;

/// A shell command, and the commands whose output it may need.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Check {
    pub command: String,
    /// The commands that run before it, in order.
    pub after: Vec<String>,
    /// Whether it is a linter, whose whole output is kept so that complaints can be compared.
    pub is_lint: bool,
}

impl Check {
    pub(crate) fn lint(command: &str) -> Self {
        Self { command: command.into(), after: Vec::new(), is_lint: true }
    }

    /// The checks that have to run before this one.
    pub(crate) fn prerequisites(&self) -> impl Iterator<Item = Self> {
        self.after.iter().enumerate().map(|(position, command)| Self {
            command: command.clone(),
            after: self.after[..position].to_vec(),
            is_lint: false,
        })
    }
}

/// A check in a suite, and how strictly it is enforced.
#[derive(Clone, Debug)]
pub(crate) struct Required {
    pub(crate) check: Check,
    /// Whether it is one of the project's checks.
    pub(crate) of_project: bool,
    /// Whether it has to pass. If not, the change only must not break it.
    pub(crate) must_pass: bool,
}

/// The project's checks, and then those that were added for this change.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    pub(crate) required: Vec<Required>,
    /// Whether the project has `setup` commands.
    pub(crate) has_setup_commands: bool,
    project_checks: Vec<String>,
    positions: BTreeMap<String, usize>,
}

impl Suite {
    pub fn of_project(project: &ProjectSettings) -> Self {
        let mut suite = Self { has_setup_commands: !project.setup.is_empty(), ..Self::default() };
        for command in &project.checks {
            if !suite.project_checks.contains(command) {
                suite.entry(command).of_project = true;
                suite.project_checks.push(command.clone());
            }
        }
        suite
    }

    /// Adds checks that have to pass. Each may depend on those before it.
    pub fn requiring<'a>(self, commands: impl IntoIterator<Item = &'a String>) -> Self {
        self.with(commands, true)
    }

    /// Adds checks that the change must not break. Each may depend on those before it.
    pub fn keeping<'a>(self, commands: impl IntoIterator<Item = &'a String>) -> Self {
        self.with(commands, false)
    }

    /// Adds further checks of the project's, which the change must not break. No other check
    /// depends on them.
    pub fn ending_with(mut self, commands: &[String]) -> Self {
        self = self.keeping(commands);
        commands.iter().for_each(|command| self.entry(command).of_project = true);
        self
    }

    pub(crate) fn is_of_project(&self, command: &str) -> bool {
        self.project_checks.iter().any(|check| check == command)
    }

    fn with<'a>(mut self, commands: impl IntoIterator<Item = &'a String>, must_pass: bool) -> Self {
        let mut earlier = self.project_checks.clone();
        let project_checks = earlier.len();
        for command in commands {
            let required = self.entry(command);
            required.must_pass |= must_pass;
            if !earlier.contains(command) {
                if required.check.after.len() == project_checks {
                    required.check.after.clone_from(&earlier);
                }
                earlier.push(command.clone());
            }
        }
        self
    }

    fn entry(&mut self, command: &str) -> &mut Required {
        let position = *self.positions.entry(command.to_owned()).or_insert(self.required.len());
        if position == self.required.len() {
            let check = self.check(command);
            self.required.push(Required { check, of_project: false, must_pass: false });
        }
        &mut self.required[position]
    }

    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.required.iter().map(|required| required.check.command.as_str())
    }

    /// Returns the check for a command. One that is not in the suite runs after the project's
    /// checks.
    pub(crate) fn check(&self, command: &str) -> Check {
        match self.positions.get(command).and_then(|&position| self.required.get(position)) {
            Some(required) => required.check.clone(),
            None => Check {
                command: command.into(),
                after: self.project_checks.clone(),
                is_lint: false,
            },
        }
    }
}
