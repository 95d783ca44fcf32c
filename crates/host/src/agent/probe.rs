//! What `doctor` can find out about an agent without a model call.

use std::process::Command;

use camino::Utf8Path;

use super::{Agent, CLIS, Cli, Kind};

impl Agent {
    pub(crate) fn program(&self) -> &Utf8Path {
        let acp = self.definition.acp.as_ref().and_then(|command| command.first());
        acp.map_or(&self.program, Utf8Path::new)
    }

    /// The built-in CLI, or `None` for the user's own program.
    pub(crate) fn cli(&self) -> Option<&'static Cli> {
        match self.kind {
            Kind::BuiltIn(cli) => Some(cli).filter(|_| self.definition.acp.is_none()),
            Kind::Command { .. } => None,
        }
    }

    /// The variables that may hold its own key. A user's program may wrap any of the CLIs.
    pub(crate) fn key_variables(&self) -> Vec<&str> {
        if self.is_endpoint() {
            return self.definition.key_env.as_deref().into_iter().collect();
        }
        let own = CLIS.iter().filter(|cli| self.cli().is_none() || cli.name == self.name);
        own.flat_map(|cli| cli.keys).copied().collect()
    }

    /// A command that runs the agent's program with only these arguments, and with the variables
    /// that a worker would have.
    pub(crate) fn probe_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        if let Kind::BuiltIn(cli) = self.kind {
            for name in cli.session_variables {
                command.env_remove(name);
            }
        }
        // Run outside the checkout, whose settings the CLI might execute or rewrite.
        command.args(arguments).current_dir("/").env("PWD", "/").envs(&self.definition.env);
        command
    }
}
