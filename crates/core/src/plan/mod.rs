//! A plan: the packets of work that a run is asked to land.
//!
//! The `serde` attributes define how the journal stores these types. The `schemars` attributes and
//! the comments on the fields describe the plan file.

mod citation;
pub(crate) mod dependencies;
mod mermaid;
mod openness;
pub mod ownership;
mod read;
#[cfg(test)]
mod tests;
mod warnings;
mod write;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::citation::{Citation, InvalidCitation};
pub use self::openness::Openness;
use crate::base::agent::AgentChoice;
pub use crate::base::allowance::Allowance;
use crate::base::finding::Finding;
use crate::base::id::{ObjectId, PacketId};
use crate::base::issue::Issue;
use crate::base::node::Label;
use crate::base::schema_types::{AnyText, Id, IssueNumber};
use crate::base::scope::Scope;
use crate::text::diagnostic::{Diagnostics, Parsed};

pub const MAX_PLAN_BYTES: usize = 16 << 20;
pub const MAX_PACKETS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// What the packets are for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<AnyText>")]
    pub goal: Option<String>,
    /// The task list whose items are ticked as their packets are merged. A relative path starts at
    /// the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list: Option<String>,
    /// A piece of work. A plan has at least one.
    #[schemars(rename = "packet", length(min = 1, max = MAX_PACKETS))]
    pub packets: Vec<Packet>,
    /// Whether the plan comes from `delegate`. If so, work from an earlier run never counts as
    /// done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub is_delegated: bool,
    /// Each hidden check's command, by its name. Workers can read the journal, so these are never
    /// stored: every session reads them from the plan's file.
    #[serde(skip)]
    pub hidden_checks: BTreeMap<String, String>,
}

impl Plan {
    /// Parses a plan's TOML, or returns all its errors. `name` is the file name for those messages.
    pub fn parse(name: &str, text: &str) -> Result<Parsed<Self>, Diagnostics> {
        read::plan(name, text)
    }
}

/// One piece of work, with the files that it owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Packet {
    /// The packet's permanent name: letters, digits, `.`, `_` and `-`.
    #[schemars(with = "Id")]
    pub id: PacketId,
    /// What the worker is asked to do. Its first line that is not blank is the title.
    #[schemars(extend("pattern" = r"\S"))]
    pub task: String,
    /// The paths, folders and globs that the worker may change.
    #[schemars(with = "Vec<String>", length(min = 1))]
    pub files: Scope,
    /// With `true`, it may also change any file outside `core` and dualloop.toml, and then owns it.
    /// With `"on-request"`, its worker has to ask for such a file, and gets it at once.
    #[serde(default, skip_serializing_if = "Openness::is_closed")]
    pub open: Openness,
    /// Shell commands that must pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// Checks whose commands and output no worker is shown.
    // After parsing, this holds only their names. `Plan::hidden_checks` has the commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_checks: Vec<String>,
    /// What else must be true of the result, in words. A reviewer judges them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    /// Code to quote to the worker: `file`, `file:12` or `file:12-20`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub evidence: Vec<Citation>,
    /// The ids of packets that must land first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<PacketId>,
    /// Runs the packet alone, after all the other packets have ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sweep: bool,
    /// Requires one of the packet's checks to fail when its tests run on the old code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prove: bool,
    /// Lets the worker leave placeholders, change what existing tests expect, write code that knows
    /// about its tests, silence a linter, or commit what looks like a secret or is over 10 MB.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Allowance>,
    /// The agent to use in place of the run's: `NAME` or `NAME:MODEL`, or a ladder to try in turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub agent: Vec<AgentChoice>,
    /// The labels that its worker's node must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on: Vec<Label>,
    /// A GitHub issue, as `"#12"`. Closing it is requested once all the packets that name it are
    /// merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<IssueNumber>")]
    pub issue: Option<Issue>,
    /// The packets that are done once this one has landed, each as `ID:DIGEST`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub replaces: Vec<String>,
    /// Set for the packet of `verify --fix`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub corrects: Option<Box<RefusedChange>>,
}

/// Work on the branch that the gates have refused. A packet that corrects it is judged together
/// with it, so that restoring a test is not taken for changing one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedChange {
    pub base: ObjectId,
    pub findings: Vec<Finding>,
}

impl Packet {
    /// Its checks, and then the names of its hidden checks.
    pub fn all_checks(&self) -> impl Iterator<Item = &String> {
        self.checks.iter().chain(&self.hidden_checks)
    }

    pub fn new(id: PacketId, task: impl Into<String>, files: Scope) -> Self {
        Self {
            id,
            task: task.into(),
            files,
            open: Openness::Closed,
            checks: Vec::new(),
            hidden_checks: Vec::new(),
            prove: false,
            criteria: Vec::new(),
            evidence: Vec::new(),
            after: Vec::new(),
            sweep: false,
            allow: Vec::new(),
            agent: Vec::new(),
            on: Vec::new(),
            issue: None,
            replaces: Vec::new(),
            corrects: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open == Openness::Open
    }

    /// The first line of the task that is not blank.
    pub fn title(&self) -> &str {
        self.task.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default()
    }
}
