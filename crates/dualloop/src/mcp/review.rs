//! The arguments of the tools that add work and review it. The model reads the doc comments.

use dualloop_host::services::steer::CommandLine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{or_default, words};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    /// What is to be done, in words that stand on their own.
    task: String,
    /// An id for it. By default one is made from the task.
    id: Option<String>,
    /// The only paths that it may change. Leave it out to let it change what it needs.
    #[serde(default, deserialize_with = "or_default")]
    files: Vec<String>,
    /// Shell commands that must pass, besides the project's checks.
    #[serde(default, deserialize_with = "or_default")]
    checks: Vec<String>,
    /// The ids of the packets whose work it needs.
    #[serde(default, deserialize_with = "or_default")]
    after: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// The packet's id. Leave it out for all that a merge would bring.
    id: Option<String>,
    /// The run's id, if it is not the latest.
    run: Option<String>,
    /// The offset at which to continue a truncated result.
    #[serde(default, deserialize_with = "or_default")]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revise {
    /// The packet's id.
    id: String,
    /// What is to change, which its worker reads.
    #[serde(deserialize_with = "words")]
    text: String,
    /// The run's id, if it is not the latest.
    run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnePacket {
    /// The packet's id.
    id: String,
    /// The run's id, if it is not the latest.
    run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// Merge only these packets, with those that they build on. Leave it out for all.
    #[serde(default, deserialize_with = "or_default")]
    ids: Vec<String>,
    /// The run's id, if it is not the latest.
    run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discard {
    /// The run's id, if it is not the latest.
    run: Option<String>,
}

fn on_run<'a>(
    command: &str,
    run: &Option<String>,
    operands: impl IntoIterator<Item = &'a String>,
) -> CommandLine {
    CommandLine::of(command).option("run", run).operands(operands)
}

impl Add {
    pub fn line(&self) -> CommandLine {
        CommandLine::of("add")
            .option("id", &self.id)
            .option("file", &self.files)
            .option("check", &self.checks)
            .option("after", &self.after)
            .operand(&self.task)
    }
}

impl Diff {
    pub fn line(&self) -> CommandLine {
        on_run("diff", &self.run, &self.id)
    }
}

impl Revise {
    pub fn line(&self) -> CommandLine {
        on_run("revise", &self.run, [&self.id, &self.text])
    }
}

impl OnePacket {
    pub fn line(&self, command: &str) -> CommandLine {
        on_run(command, &self.run, [&self.id])
    }
}

impl Merge {
    pub fn line(&self) -> CommandLine {
        on_run("merge", &self.run, &self.ids)
    }
}

impl Discard {
    pub fn line(&self) -> CommandLine {
        on_run("discard", &self.run, [])
    }
}
