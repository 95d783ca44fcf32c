//! The command line. Its doc comments are the help text.

mod learning;
#[cfg(test)]
mod manual_tests;
mod node;
pub mod outline;
mod parse;
mod review;
mod skill;
mod tasks;
#[cfg(test)]
mod tests;
mod verify;
mod watching;
mod work;

use camino::Utf8PathBuf;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use clap_complete::Shell;
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::view::schema::SchemaKind;

pub use self::learning::{ImproveArgs, LessonsArgs, LessonsCommand};
pub use self::node::NodeArgs;
pub use self::parse::parse;
pub use self::review::{AnswerArgs, Grants, WhichPacket, WhichRun};
pub use self::skill::{SkillAgent, SkillArgs};
pub use self::tasks::{BridgeArgs, DaemonCommand, ServiceManager, TaskCommand};
pub use self::verify::{Format, GateFlags, HookCommand, VerifyArgs};
pub use self::watching::{LogArgs, UiArgs};
pub use self::work::{
    AddArgs, AskArgs, DelegateArgs, PlanArgs, RunFlags, TaskFlags, parse_dollars,
};

/// Hands work to coding agents, verifies every result, and merges only what it has seen pass.
#[derive(Parser)]
#[command(name = "dualloop", version, max_term_width = 100, after_help = FIRST_STEPS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const FIRST_STEPS: &str = "Examples:\n  dualloop demo\n  dualloop init\n  \
    dualloop add \"Add CSV export\"\n  dualloop merge --help\n\n\
    Exit status: 0 done, 1 something failed or a limit was reached, \
    2 invalid input or set-up, 3 something waits for you, 130 stopped.";

// The help groups and orders these by `outline::TOPICS`.
#[derive(Subcommand)]
pub enum Command {
    /// Put anyone's work through the gates: your checkout, a branch or a commit
    #[command(
        after_help = "Examples:\n  dualloop verify\n  dualloop verify agent-branch --allow test-changes\n  dualloop verify --no-checks --json"
    )]
    Verify(VerifyArgs),
    /// Queue a task, in a sentence. It joins the running run, or starts one in the background
    #[command(
        after_help = "Examples:\n  dualloop add \"Say in the README how to run the tests\"\n  dualloop add \"Make add() add\" --id add --file calc.py --check pytest\n  dualloop add --from TODO.md"
    )]
    Add(AddArgs),
    #[command(name = dualloop_host::services::add::FEED_COMMAND, hide = true)]
    Feed,
    /// Have an agent's CLI, or `git push`, verify work before it counts as done
    #[command(after_help = "Example:\n  dualloop hook install claude")]
    Hook {
        #[command(subcommand)]
        command: HookCommand,
    },
    /// Watch bad work being caught and corrected, in a sample project
    #[command(after_help = "Example:\n  dualloop demo")]
    Demo {
        /// Use this real agent, as NAME or NAME:MODEL, in place of the scripted worker
        #[arg(long)]
        agent: Option<AgentChoice>,
    },
    /// Find the project's checks and your agents, and write dualloop.toml
    #[command(
        after_help = "Examples:\n  dualloop init\n  dualloop init --agent claude:haiku --agent claude:opus"
    )]
    Init {
        /// The agent, as NAME or NAME:MODEL, so that nothing is asked. Repeat it to have the next
        /// one take over what fails
        #[arg(long)]
        agent: Vec<AgentChoice>,
    },
    /// List each agent's models and their prices, cheapest first
    #[command(after_help = "Example:\n  dualloop models claude")]
    Models {
        /// List only this agent's models
        agent: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a plan from a goal, or from a task list
    #[command(
        after_help = "Examples:\n  dualloop plan \"Add CSV export\" -o plan.toml\n  dualloop plan --from TODO.md -o plan.toml\n  dualloop plan --from github --label bug -o plan.toml"
    )]
    Plan(PlanArgs),
    /// Run a plan, a task list or a goal, and merge the packets that pass
    #[command(
        after_help = "Examples:\n  dualloop run plan.toml --agent claude\n  dualloop run --goal \"Add CSV export\"\n  dualloop run plan.toml --json | jq -r .type"
    )]
    Run {
        /// The file of the plan or task list. Running it again does only what is not done
        #[arg(required_unless_present = "goal")]
        plan: Option<Utf8PathBuf>,
        /// Have the planner make a plan for this, show it, and ask whether to run it
        #[arg(long, value_name = "TEXT", conflicts_with = "plan")]
        goal: Option<String>,
        /// Run the planner's plan, and so the commands in its checks, without asking
        #[arg(long, short, conflicts_with = "plan")]
        yes: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Validate a plan, and show its waves and who owns which files
    #[command(after_help = "Example:\n  dualloop check plan.toml")]
    Check {
        /// The plan's file
        plan: Utf8PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print the graph, as a Mermaid flowchart
        #[arg(long, conflicts_with = "json")]
        mermaid: bool,
    },
    /// Have one task done, and wait for it
    #[command(
        after_help = "Example:\n  dualloop delegate \"Make add() add.\" --file calc.py --check pytest --agent codex"
    )]
    Delegate(DelegateArgs),
    /// Put one question to an agent, which can read the repository and change nothing
    #[command(
        after_help = "Example:\n  git diff | dualloop ask \"What could break?\" --input - --packet reviewer.md"
    )]
    Ask(AskArgs),
    /// Continue the latest unfinished run
    #[command(after_help = "Example:\n  dualloop resume --slots 2")]
    Resume {
        #[command(flatten)]
        flags: RunFlags,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Stop the current run, keeping its workers' files
    #[command(after_help = "Example:\n  dualloop stop")]
    Stop(WhichRun),
    /// Show the latest run, and what to do next
    #[command(after_help = "Examples:\n  dualloop status\n  dualloop status --json | jq -r .state")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Show one packet's attempts, findings and logs
    #[command(after_help = "Example:\n  dualloop show slugify --diff | git apply")]
    Show {
        #[command(flatten)]
        packet: WhichPacket,
        /// Print its latest attempt as a patch
        #[arg(long)]
        diff: bool,
    },
    /// Show what a merge would bring, or one packet's commit
    #[command(after_help = "Examples:\n  dualloop diff\n  dualloop diff slugify")]
    Diff {
        /// The packet's id
        id: Option<String>,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Send work that has passed back to its worker. It stays one commit
    #[command(after_help = "Example:\n  dualloop revise slugify \"Keep the digits\"")]
    Revise {
        #[command(flatten)]
        packet: WhichPacket,
        /// What is to change
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Take a packet out of the run, with those that build on it. Their work is kept
    #[command(after_help = "Example:\n  dualloop drop slugify")]
    Drop(WhichPacket),
    /// Check and merge what has landed, or a part of it
    #[command(after_help = "Examples:\n  dualloop merge\n  dualloop merge slugify")]
    Merge {
        /// Merge only these packets, with those that they build on
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Close the run for good, and merge nothing more of it
    #[command(after_help = "Example:\n  dualloop discard")]
    Discard(WhichRun),
    /// Revert a merged packet, if the project's checks pass without it
    #[command(after_help = "Example:\n  dualloop undo slugify")]
    Undo(WhichPacket),
    /// Correct the run's pull requests after failed jobs and review comments
    #[command(after_help = "Examples:\n  dualloop follow\n  dualloop follow --all")]
    Follow {
        /// Follow every run that has an open pull request
        #[arg(long, conflicts_with = "run")]
        all: bool,
        #[command(flatten)]
        run: WhichRun,
    },
    /// Print what a packet's worker did, step by step
    #[command(after_help = "Example:\n  dualloop log slugify --follow")]
    Log(LogArgs),
    /// Watch, review and merge in your browser
    #[command(after_help = "Examples:\n  dualloop ui\n  dualloop ui --port 7070 --no-open")]
    Ui(UiArgs),
    /// Answer a packet that waits for you
    #[command(
        after_help = "Examples:\n  dualloop answer slugify \"Yes, go ahead\" --file src/text.py\n  dualloop answer slugify --grant"
    )]
    Answer(AnswerArgs),
    /// Give a failed or dropped packet new attempts, starting from its files
    #[command(
        after_help = "Examples:\n  dualloop retry slugify && dualloop resume\n  dualloop retry slugify --file README.md"
    )]
    Retry {
        #[command(flatten)]
        packet: WhichPacket,
        #[command(flatten)]
        grants: Grants,
    },
    /// Show the actions that agents have requested, or run one
    #[command(after_help = "Examples:\n  dualloop approve\n  dualloop approve 3")]
    Approve {
        /// The action to run. Without it, what each pending one would run is shown
        id: Option<String>,
    },
    /// Refuse a requested action
    #[command(after_help = "Example:\n  dualloop reject 3")]
    Reject {
        /// The action's id
        id: String,
    },
    /// On the host of a VM or container: run the actions that its checkout queues
    #[command(after_help = "Examples:\n  dualloop bridge ~/shared/app\n  dualloop bridge --once")]
    Bridge(BridgeArgs),
    /// Provide this machine's slots to supervisors, through a NATS server
    #[command(
        after_help = "Examples:\n  dualloop node --server nats://127.0.0.1:4222 --slots 4\n  dualloop node --server tls://hub:4222 --ca ca.pem --credentials node.secret --label gpu"
    )]
    Node(NodeArgs),
    /// Check git, settings, agents, sandbox and disk, and say how to fix what is wrong
    #[command(after_help = "Example:\n  dualloop doctor --agent codex")]
    Doctor {
        /// Examine this agent in place of those in the settings. No model is called
        #[arg(long)]
        agent: Vec<AgentChoice>,
        /// Also run `setup`, the checks and the linters on HEAD, in the sandbox
        #[arg(long)]
        checks: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run and inspect scheduled tasks
    #[command(after_help = "Example:\n  dualloop task run daily-report")]
    Task {
        #[command(subcommand)]
        command: TaskCommand,
    },
    /// Run the tasks on their schedules, until stopped
    #[command(after_help = "Examples:\n  dualloop daemon\n  dualloop daemon install")]
    Daemon {
        #[command(subcommand)]
        command: Option<DaemonCommand>,
    },
    /// Have the planner propose a change to the guidance, and try it on past packets
    #[command(after_help = "Examples:\n  dualloop improve --budget 3\n  dualloop improve --keep")]
    Improve(ImproveArgs),
    /// List, add and drop what agents have learnt
    #[command(after_help = "Example:\n  dualloop lessons --task daily-report")]
    Lessons(LessonsArgs),
    /// Let an agent direct runs: serve MCP on standard input and output
    #[command(after_help = "Example:\n  claude mcp add dualloop -- dualloop mcp")]
    Mcp,
    /// Print or install the SKILL.md that teaches an agent to write plans and drive runs
    Skill(SkillArgs),
    /// Free disk space: remove slots, old logs and merged branches, but never unmerged work
    #[command(after_help = "Example:\n  dualloop clean")]
    Clean,
    /// Print the JSON Schema of plans, settings or results, for editors and scripts
    #[command(
        after_help = "Examples:\n  dualloop schema\n  dualloop schema plan > plan.schema.json"
    )]
    Schema {
        /// The schema to print. Without it, the schemas are listed
        #[arg(value_name = "NAME", value_parser = format_by_name())]
        format: Option<SchemaKind>,
    },
    /// Print a shell's completion script for dualloop
    #[command(
        after_help = "Examples:\n  dualloop completions bash > ~/.local/share/bash-completion/completions/dualloop\n  dualloop completions fish > ~/.config/fish/completions/dualloop.fish"
    )]
    Completions {
        /// Which shell
        shell: Shell,
    },
    /// Print the manual page, which covers every command
    #[command(
        after_help = "Examples:\n  dualloop man | man -l -\n  dualloop man --out-dir ~/.local/share/man/man1"
    )]
    Man {
        /// Write it into this folder, with a page for each command beside it
        #[arg(long, value_name = "DIR")]
        out_dir: Option<Utf8PathBuf>,
    },
}

impl Command {
    /// Whether standard output is to be lines of JSON.
    pub fn streams(&self) -> bool {
        matches!(
            self,
            Self::Run { flags, .. } | Self::Resume { flags, .. } | Self::Delegate(DelegateArgs { flags, .. })
                if flags.json
        )
    }
}

fn format_by_name() -> impl TypedValueParser<Value = SchemaKind> {
    PossibleValuesParser::new(SchemaKind::ALL.map(SchemaKind::name)).try_map(|name| {
        SchemaKind::ALL.into_iter().find(|format| format.name() == name).ok_or("no such schema")
    })
}
