//! The arguments of the commands that hand work to an agent.

use std::ffi::OsStr;
use std::str::FromStr;
use std::time::Duration;

use camino::Utf8PathBuf;
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Args, Command};
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::base::id::PacketId;
use dualloop_core::base::node::MAX_SLOTS;
use dualloop_core::plan::Allowance;
use dualloop_core::run::event::Flags;
use dualloop_core::text::duration::parse_duration;

use super::WhichRun;

#[derive(Args)]
pub struct PlanArgs {
    /// The goal, in your own words
    #[arg(required_unless_present = "from")]
    pub goal: Option<String>,
    /// A task list, or `github` for the open issues. The planner finds the files of tasks that name
    /// none
    #[arg(long, value_name = "FILE", conflicts_with = "goal")]
    pub from: Option<Utf8PathBuf>,
    /// With `--from github`, only issues with this label. Repeat it to require several
    #[arg(long = "label", value_name = "LABEL", num_args = 1.., conflicts_with = "goal")]
    pub labels: Vec<String>,
    /// Ask no planner: a task that names no file owns everything, and so runs alone
    #[arg(long, conflicts_with = "goal")]
    pub as_is: bool,
    /// Write the plan to this new file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<Utf8PathBuf>,
    /// The planner, as NAME or NAME:MODEL. Repeat it to have the next one take over if it fails
    #[arg(long)]
    pub agent: Vec<AgentChoice>,
    /// Start no attempt once planning has cost this much
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,
}

#[derive(Args)]
pub struct DelegateArgs {
    /// What to do. Its first line is the title
    pub task: String,
    #[command(flatten)]
    pub details: TaskFlags,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Args)]
pub struct AddArgs {
    /// What to do. Its first line is the title
    #[arg(required_unless_present = "from")]
    pub task: Option<String>,
    /// Add the packets of this plan or task list
    #[arg(long, value_name = "PLAN", conflicts_with_all = ["task", "id", "after", "files", "checks", "allow"])]
    pub from: Option<Utf8PathBuf>,
    /// The packet's id. By default it is made from the task's first words
    #[arg(long, value_parser = PacketId::new)]
    pub id: Option<PacketId>,
    #[command(flatten)]
    pub details: TaskFlags,
    /// Packets that must land first
    #[arg(long, value_name = "ID", num_args = 1..)]
    pub after: Vec<String>,
    /// The agent, as NAME or NAME:MODEL. Repeat it to have the next one take over what fails
    #[arg(long)]
    pub agent: Vec<AgentChoice>,
    #[command(flatten)]
    pub run: WhichRun,
}

#[derive(Args)]
pub struct TaskFlags {
    /// The files, folders or globs that it may change. With none, it may change any but `core`
    /// files
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    pub files: Vec<String>,
    /// Shell commands that must pass
    #[arg(long = "check", value_name = "COMMAND", num_args = 1..)]
    pub checks: Vec<String>,
    /// Give it these allowances
    #[arg(long, value_name = "WHAT", num_args = 1.., value_parser = AllowanceParser)]
    pub allow: Vec<Allowance>,
}

#[derive(Args)]
pub struct AskArgs {
    /// The question
    pub prompt: String,
    /// A file with a persona or standing instructions
    #[arg(long, value_name = "FILE")]
    pub packet: Option<Utf8PathBuf>,
    /// A file to work on, or - for standard input. Repeat it for more
    #[arg(long = "input", value_name = "FILE")]
    pub inputs: Vec<Utf8PathBuf>,
    /// Write the answer to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<Utf8PathBuf>,
    /// The agent, as NAME or NAME:MODEL. Repeat it to have the next one take over if it fails
    #[arg(long)]
    pub agent: Vec<AgentChoice>,
    /// Spend no more than this, if the agent supports a limit
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,
}

const ONE_PULL_REQUEST: &str = "one";
pub(super) const EACH: &str = "each";

#[derive(Args)]
pub struct RunFlags {
    /// The agent, as NAME or NAME:MODEL. Repeat it to have the next one take over what fails
    #[arg(long)]
    agent: Vec<AgentChoice>,
    /// How many workers run at once on this machine. With nodes, it may be 0
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=i64::from(MAX_SLOTS)))]
    slots: Option<u32>,
    /// Leave the work on the run's branch
    #[arg(long, overrides_with = "merge")]
    no_merge: bool,
    /// Merge, even if the run began with --no-merge or the settings have `merge = false`
    #[arg(long)]
    merge: bool,
    /// Merge nothing: push the run's branch, and open a pull request with gh. With `each`, open one
    /// for each packet
    #[arg(long, value_name = "HOW", conflicts_with = "merge", num_args = 0..=1, require_equals = true, default_missing_value = ONE_PULL_REQUEST, value_parser = [ONE_PULL_REQUEST, EACH])]
    pr: Option<String>,
    /// Have the first packet fix the project checks that fail without any work
    #[arg(long)]
    fix_base: bool,
    /// Start no attempt once the run has cost this much
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    /// End the workers after this long, as in 90s or 1h30m, and land what is verified
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_time: Option<Duration>,
    /// Print what happens as lines of JSON, and ask nothing
    #[arg(long)]
    pub(super) json: bool,
}

impl From<RunFlags> for Flags {
    fn from(given: RunFlags) -> Self {
        Self {
            agent: given.agent,
            slots: given.slots,
            merge: (given.merge || given.no_merge || given.pr.is_some()).then_some(given.merge),
            budget_usd: given.budget,
            max_time: given.max_time,
            pr: given.pr.is_some(),
            pr_each: given.pr.as_deref() == Some(EACH),
            fix_base: given.fix_base,
        }
    }
}

/// Parses an allowance. It lists the values for help and completions, and reports a wrong one with
/// the same error as in a plan.
#[derive(Clone)]
pub(super) struct AllowanceParser;

impl TypedValueParser for AllowanceParser {
    type Value = Allowance;

    fn parse_ref(
        &self,
        command: &Command,
        argument: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Allowance, clap::Error> {
        Allowance::from_str.parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Allowance::ALL.into_iter().map(|allowance| allowance.as_str().into())))
    }
}

pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount, as in 2.50")
}
