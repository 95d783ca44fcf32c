//! Each tool's arguments, and the command line that they map to. The model reads the doc comments.

use dualloop_core::plan::Allowance;
use dualloop_host::services::steer::CommandLine;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// The branch or commit. Leave it out for the checkout as it stands.
    revision: Option<String>,
    /// Where the change starts from. By default, where it left the default branch.
    base: Option<String>,
    /// What the change is meant to do.
    task: Option<String>,
    /// What the user has said that it may do.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(extend("items" = allowances()))]
    allow: Vec<String>,
    /// Read only the diff, and run no tests.
    #[serde(default, deserialize_with = "or_default")]
    no_checks: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckPlan {
    /// The path of a plan file or a task list.
    #[serde(deserialize_with = "path")]
    plan: String,
    /// The offset at which to continue a truncated result.
    #[serde(default, deserialize_with = "or_default")]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRun {
    /// The path of a plan file or a task list.
    #[serde(deserialize_with = "path")]
    plan: String,
    #[serde(flatten)]
    means: RunOptions,
    /// Leave the work on the run's branch.
    #[serde(default, deserialize_with = "or_default")]
    no_merge: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    #[serde(flatten)]
    means: RunOptions,
    /// Merge, even if the run began with no_merge.
    #[serde(default, deserialize_with = "or_default")]
    merge: bool,
}

#[derive(Deserialize, JsonSchema)]
struct RunOptions {
    /// The agent, as NAME or NAME:MODEL. Leave it out to use the user's choice.
    agent: Option<String>,
    /// How many workers run at once.
    slots: Option<u32>,
    /// Start no attempt once the run has cost this many US dollars.
    budget: Option<f64>,
    /// End the workers after this long, as in 90s or 1h30m.
    max_time: Option<String>,
    /// Have the first packet fix the project checks that fail without any work.
    #[serde(default, deserialize_with = "or_default")]
    fix_base: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    /// First wait up to this many seconds for the run to end, or for a packet to ask or fail.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(range(max = StatusArguments::LONGEST_WAIT))]
    pub wait: u64,
    /// How many packets to skip.
    #[serde(default, deserialize_with = "or_default")]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// The packet's id.
    id: String,
    /// Give its latest attempt as a patch.
    #[serde(default, deserialize_with = "or_default")]
    diff: bool,
    /// The offset at which to continue a truncated result.
    #[serde(default, deserialize_with = "or_default")]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Respond {
    /// The packet's id.
    id: String,
    /// The answer, which its worker reads.
    #[serde(default, deserialize_with = "words")]
    text: String,
    /// In place of `text`: agree with its worker that nothing needs doing.
    #[serde(default, deserialize_with = "or_default")]
    accept: bool,
    /// Grant all that it asked for. With no `text`, work that has passed lands as it is. Show the
    /// user the packet's `offer` first.
    #[serde(default, deserialize_with = "or_default")]
    grant: bool,
    /// More paths that it may change.
    #[serde(default, deserialize_with = "or_default")]
    files: Vec<String>,
    /// What else it may do.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(extend("items" = allowances()))]
    allow: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// The packet's id.
    id: String,
    /// More paths that it may change.
    #[serde(default, deserialize_with = "or_default")]
    files: Vec<String>,
    /// What else it may do.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(extend("items" = allowances()))]
    allow: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// Some model APIs refuse an object that lists no properties.
#[schemars(extend("properties" = {}))]
pub struct Stop {}

impl StatusArguments {
    /// The longest `wait`, in seconds. Clients give up on a call after a minute.
    pub const LONGEST_WAIT: u64 = 50;
}

impl Verify {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("verify")
            .option("base", &self.base)
            .option("task", &self.task)
            .option("allow", &self.allow)
            .switch("no-checks", self.no_checks)
            .operands(&self.revision)
    }
}

impl CheckPlan {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("check").operand(&self.plan)
    }
}

impl StartRun {
    pub fn line(&self) -> CommandLine {
        self.means.line("run").switch("no-merge", self.no_merge).operand(&self.plan)
    }
}

impl Resume {
    pub fn line(&self) -> CommandLine {
        self.means.line("resume").switch("merge", self.merge)
    }
}

impl RunOptions {
    fn line(&self, command: &str) -> CommandLine {
        CommandLine::of(command)
            .option("agent", &self.agent)
            .option("slots", self.slots)
            .option("budget", self.budget)
            .option("max-time", &self.max_time)
            .switch("fix-base", self.fix_base)
    }
}

impl Show {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("show").switch("diff", self.diff).operand(&self.id)
    }
}

impl Respond {
    pub fn line(&self) -> CommandLine {
        let line =
            CommandLine::of("answer").option("file", &self.files).option("allow", &self.allow);
        let line = line.switch("accept", self.accept).switch("grant", self.grant).operand(&self.id);
        if self.text.is_empty() { line } else { line.operand(&self.text) }
    }
}

impl Retry {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("retry")
            .option("file", &self.files)
            .option("allow", &self.allow)
            .operand(&self.id)
    }
}

impl Stop {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("stop")
    }
}

fn allowances() -> serde_json::Value {
    serde_json::json!({"type": "string", "enum": Allowance::ALL})
}

/// Deserializes null as the default, since some models send null for what they leave out.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    given: D,
) -> Result<T, D::Error> {
    Option::deserialize(given).map(Option::unwrap_or_default)
}

fn path<'de, D: Deserializer<'de>>(given: D) -> Result<String, D::Error> {
    let path = Some(String::deserialize(given)?).filter(|path| !path.contains('\n'));
    path.ok_or_else(|| D::Error::custom("`plan` is a path. Write the plan to a file first"))
}

pub(super) fn words<'de, D: Deserializer<'de>>(given: D) -> Result<String, D::Error> {
    let text = Some(String::deserialize(given)?).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| D::Error::custom("`text` is blank. Say what the worker should do"))
}
