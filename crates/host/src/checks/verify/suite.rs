//! The checks that bind some packets, and how far each does.

use std::collections::BTreeMap;
use std::sync::Arc;

use dualloop_core::plan::Packet;

use crate::checks::workshop::Workshop;

/// Commands in the order in which they run: one may use what an earlier one built.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suite {
    /// Its verdict lets a commit onto the user's branch, so nothing is left for later.
    pub(super) decides_merge: bool,
    /// `setup` has to have run on the very tree.
    pub(super) needs_fresh_set_up: bool,
    pub(super) checks: Vec<Check>,
    positions: BTreeMap<String, usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Check {
    pub(super) command: String,
    pub(super) of_project: bool,
    /// A packet at hand lists it, so it has to pass. Otherwise the work must only not break it.
    pub(super) is_listed: bool,
    /// The checks that its packet lists before it.
    earlier: Vec<String>,
}

impl Suite {
    pub(crate) fn of_project(workshop: &Workshop) -> Self {
        let mut suite = Self::default();
        for command in &workshop.settings.project.checks {
            suite.check(command).of_project = true;
        }
        suite
    }

    /// For a commit that is to be merged, with the checks of the packets that are merged already.
    pub(crate) fn after_merged(workshop: &Workshop, merged: &[Arc<Packet>]) -> Self {
        let mut suite =
            Self { decides_merge: true, needs_fresh_set_up: true, ..Self::of_project(workshop) };
        for packet in merged {
            suite.add(packet.checks.iter().chain(&packet.hidden_checks), false);
        }
        suite
    }

    pub(crate) fn with_fresh_set_up(self, needs_fresh_set_up: bool) -> Self {
        Self { needs_fresh_set_up, ..self }
    }

    /// Adds the checks that this packet answers for.
    pub(crate) fn with(mut self, packet: &Packet) -> Self {
        self.add(packet.checks.iter().chain(&packet.hidden_checks), true);
        self
    }

    /// The same without its hidden checks, which never run in a slot.
    pub(super) fn with_visible(mut self, packet: &Packet) -> Self {
        self.add(packet.checks.iter(), true);
        self
    }

    fn add<'a>(&mut self, commands: impl Iterator<Item = &'a String> + Clone, are_listed: bool) {
        for (position, command) in commands.clone().enumerate() {
            let check = self.check(command);
            check.is_listed |= are_listed;
            if !check.of_project && check.earlier.is_empty() {
                check.earlier.extend(commands.clone().take(position).cloned());
            }
        }
    }

    fn check(&mut self, command: &str) -> &mut Check {
        let position = *self.positions.entry(command.to_owned()).or_insert(self.checks.len());
        if position == self.checks.len() {
            self.checks.push(Check {
                command: command.to_owned(),
                of_project: false,
                is_listed: false,
                earlier: Vec::new(),
            });
        }
        &mut self.checks[position]
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &str> {
        self.checks.iter().map(|check| check.command.as_str())
    }

    /// The command, after the project's checks and its packet's that come before it.
    pub(crate) fn leading_to<'a>(&'a self, command: &'a str) -> Vec<&'a str> {
        let before = self.checks.iter().take_while(|c| c.of_project && c.command != command);
        let mut commands: Vec<_> = before.map(|check| check.command.as_str()).collect();
        let check = self.positions.get(command).and_then(|&position| self.checks.get(position));
        for earlier in check.into_iter().flat_map(|check| &check.earlier) {
            if !commands.contains(&earlier.as_str()) {
                commands.push(earlier);
            }
        }
        commands.push(command);
        commands
    }
}
