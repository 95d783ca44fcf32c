//! The arguments of `verify` and `hook`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::plan::Allowance;
use dualloop_host::services::hook::Caller;

use super::parse_dollars;
use super::work::AllowanceParser;

#[derive(Args)]
pub struct VerifyArgs {
    /// The branch or commit. Without it, the checkout as it stands, with untracked files
    #[arg(value_name = "REV")]
    pub revision: Option<String>,
    /// Where the change starts from. By default, where it left the default branch
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    #[command(flatten)]
    pub gates: GateFlags,
    /// A file, folder or glob that it may change. Repeat it for more
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<String>,
    /// What the change is meant to do. A case that this names is no special case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub task: Option<String>,
    /// Hand the findings to a worker, and put its verified fix on top of the branch
    #[arg(long, conflicts_with = "no_checks")]
    pub fix: bool,
    /// With --fix, the agent, as NAME or NAME:MODEL
    #[arg(long, requires = "fix")]
    pub agent: Vec<AgentChoice>,
    /// With --fix, start no attempt once it has cost this much
    #[arg(long, value_name = "USD", value_parser = parse_dollars, requires = "fix")]
    pub budget: Option<f64>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
}

#[derive(Args)]
pub struct GateFlags {
    /// A command that must pass, in place of the project's checks. Repeat it for more
    #[arg(long = "check", value_name = "COMMAND", value_parser = not_blank)]
    pub checks: Vec<String>,
    /// A command that prepares the checkout, in place of the project's. Repeat it for more
    #[arg(long, value_name = "COMMAND", value_parser = not_blank)]
    pub setup: Vec<String>,
    /// Let the change do this. Repeat it for more
    #[arg(long, value_name = "WHAT", value_parser = AllowanceParser, value_delimiter = ',')]
    pub allow: Vec<Allowance>,
    /// Read only the diff, and run nothing
    #[arg(long, conflicts_with_all = ["checks", "setup"])]
    pub no_checks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
    Github,
}

#[derive(Subcommand)]
pub enum HookCommand {
    /// Add the hook to this project, keeping your other settings
    #[command(
        after_help = "Examples:\n  dualloop hook install claude\n  dualloop hook install pre-push --no-checks"
    )]
    Install {
        /// The program that is to call it
        #[arg(value_parser = caller_by_name())]
        caller: Caller,
        #[command(flatten)]
        gates: GateFlags,
    },
    /// Take the hook out again
    #[command(after_help = "Example:\n  dualloop hook uninstall claude")]
    Uninstall {
        /// The program that calls it. Without it, every one
        #[arg(value_parser = caller_by_name())]
        caller: Option<Caller>,
    },
    /// What an installed hook runs. It reads the caller's input
    #[command(after_help = "Example:\n  dualloop hook run pre-push")]
    Run {
        /// The program that calls it
        #[arg(value_parser = caller_by_name())]
        caller: Caller,
        #[command(flatten)]
        gates: GateFlags,
    },
}

impl GateFlags {
    /// The flags as they are typed.
    pub fn words(&self) -> Vec<String> {
        let checks = self.checks.iter().map(|it| format!("--check={it}"));
        let setup = self.setup.iter().map(|it| format!("--setup={it}"));
        let allow = self.allow.iter().map(|it| format!("--allow={it}"));
        checks
            .chain(setup)
            .chain(allow)
            .chain(self.no_checks.then(|| "--no-checks".into()))
            .collect()
    }
}

fn not_blank(command: &str) -> Result<String, &'static str> {
    Some(command.to_owned()).filter(|it| !it.trim().is_empty()).ok_or("write a shell command")
}

fn caller_by_name() -> impl TypedValueParser<Value = Caller> {
    PossibleValuesParser::new(Caller::ALL.map(Caller::name))
        .try_map(|name| Caller::ALL.into_iter().find(|it| it.name() == name).ok_or("no such hook"))
}
