//! The arguments of `lessons` and `improve`.

use clap::{Args, Subcommand};
use dualloop_core::base::agent::AgentChoice;

use super::work::parse_dollars;

#[derive(Args)]
pub struct ImproveArgs {
    /// What the planner and the replays may cost together [default: the `budget` setting, or 5]
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,
    /// How many past packets to replay, each with and without the change
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u16).range(1..=500))]
    pub sample: u16,
    /// The agent that replays, as NAME or NAME:MODEL. It proposes too, unless `planner` is set
    #[arg(long)]
    pub agent: Option<AgentChoice>,
    /// Write the change that was last proposed into the guidance file. No agent is started
    #[arg(long, conflicts_with_all = ["budget", "sample", "agent"])]
    pub keep: bool,
    /// Print JSON, and ask nothing
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct LessonsArgs {
    #[command(subcommand)]
    pub command: Option<LessonsCommand>,
    /// List only this task's lessons
    #[arg(long, value_name = "NAME")]
    pub task: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum LessonsCommand {
    /// Give a lesson of your own, which is established at once
    #[command(after_help = "Example:\n  dualloop lessons add \"The tests need TZ=UTC.\"")]
    Add {
        /// One sentence
        text: String,
        /// Add it to this task's lessons, in place of the project's
        #[arg(long, value_name = "NAME")]
        task: Option<String>,
    },
    /// Drop a lesson permanently, however often agents repeat it
    #[command(after_help = "Example:\n  dualloop lessons drop L3fa91c07")]
    Drop {
        /// Its id, as `dualloop lessons` shows it
        id: String,
    },
    /// Mark escalated friction as resolved, so that its count starts again
    #[command(after_help = "Example:\n  dualloop lessons resolve F81d0c2aa")]
    Resolve {
        /// Its id, as `dualloop status` shows it
        id: String,
    },
}
