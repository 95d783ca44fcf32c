//! Settings: what `dualloop.toml` and the user's own `config.toml` can say.
//!
//! The comments on the fields are what editors and the reference show for each key.

mod actions;
mod agents;
pub mod detect;
mod follow;
pub mod models;
pub mod permissions;
mod prices;
mod read;
mod remote;
pub mod schedule;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::actions::ActionDefinition;
pub use self::agents::AgentDefinition;
pub use self::follow::FollowSettings;
use self::models::Models;
use self::prices::Row;
pub use self::remote::{InvalidServer, Remote, ServerAddress};
pub use self::tasks::{Routine, TaskDefinition};
use crate::base::agent::{AgentChoice, BUILT_IN};
use crate::base::id::PacketId;
use crate::base::node::MAX_SLOTS;
use crate::base::path::RepoPath;
use crate::base::schema_types::{AnyText, DurationText, Invocation};
use crate::base::scope::{Pattern, Scope};
use crate::text::diagnostic::{Diagnostics, Parsed};

pub const MAX_SETTINGS_BYTES: usize = 1 << 20;
/// The placeholder for the worker's subject, and by itself the default template.
pub const SUBJECT: &str = "{subject}";
const MAX_ATTEMPTS: u32 = 1000;
const SHARED: [&str; 4] = ["CHANGELOG*", "CHANGES*", "NEWS*", "HISTORY*"];

const CHEAPEST: &str = "cheapest";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no model of `{0}` has a price, so none is the cheapest. Name one, as in `{0}:MODEL`; \
     `dualloop models` lists those with a price."
)]
pub struct NoCheapest(String);

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(default)]
pub struct Settings {
    /// The agent that does the work: `NAME` or `NAME:MODEL`, or a ladder to try in turn.
    #[schemars(with = "Vec<String>")]
    pub agent: Vec<AgentChoice>,
    /// How many workers run at once on this machine. With nodes it may be 0.
    #[schemars(range(max = MAX_SLOTS))]
    pub slots: u32,
    /// How many clean checkouts run checks at once on this machine. By default there are as many as
    /// `slots`.
    #[schemars(range(min = 1, max = MAX_SLOTS))]
    pub checkouts: Option<u32>,
    /// The folder in which slots are kept. By default they are in `~/.local/state/dualloop`.
    pub slot_folder: Option<String>,
    /// How many attempts a packet gets with each agent of the ladder.
    #[schemars(range(min = 1, max = MAX_ATTEMPTS))]
    pub attempts: u32,
    /// The longest that one attempt may take.
    #[schemars(with = "DurationText", extend("default" = "30m"))]
    pub timeout: Duration,
    /// How long a worker may go with no output and no change to a file.
    #[schemars(with = "DurationText", extend("default" = "10m"))]
    pub stall: Duration,
    /// The longest that one check may take.
    #[schemars(with = "DurationText", extend("default" = "30m"))]
    pub check_timeout: Duration,
    /// The spending limit for a whole run, in US dollars.
    #[schemars(range(min = 0))]
    pub budget: Option<f64>,
    /// The longest that agents may work in one `run` or `resume`.
    #[schemars(with = "Option<DurationText>")]
    pub max_time: Option<Duration>,
    /// Whether a run merges what has passed. With `false`, the work waits for `dualloop merge`.
    pub merge: bool,
    pub project: ProjectSettings,
    /// How pull requests are followed.
    pub follow: FollowSettings,
    /// Patterns that no added line may match.
    pub rules: Vec<Rule>,
    /// Agents of your own, and changes to the built-in ones.
    pub agents: BTreeMap<String, AgentDefinition>,
    /// Prices by agent and model, which add to the catalogue's or replace them.
    #[schemars(with = "BTreeMap<String, BTreeMap<String, Row>>")]
    pub models: Models,
    /// What workers and checks may read and write.
    pub sandbox: SandboxSettings,
    /// The NATS server through which other machines provide slots.
    pub remote: Remote,
    /// The agent that reviews packets: `NAME`, `NAME:MODEL` or `"none"`. By default it
    /// is the agent that did the work, in a new conversation.
    #[schemars(with = "String", extend("default" = null))]
    pub reviewer: Reviewer,
    /// Which packets are reviewed: those with `criteria`, or `all`, each against its task.
    pub review: Review,
    /// A ladder of agents that plan. If there is one, it also replans packets that are stuck.
    #[schemars(with = "Vec<String>")]
    pub planner: Vec<AgentChoice>,
    /// Agents that each advise on a packet that has failed twice.
    #[schemars(with = "Vec<String>")]
    pub council: Vec<AgentChoice>,
    /// Recurring tasks, by name.
    #[schemars(with = "BTreeMap<String, TaskDefinition>")]
    pub tasks: BTreeMap<PacketId, TaskDefinition>,
    /// Commands that agents may request but never run themselves, by name.
    pub actions: BTreeMap<String, ActionDefinition>,
    /// A command that is notified, in JSON, when a run ends or needs you.
    #[schemars(with = "Option<Invocation>")]
    pub notify: Option<Vec<String>>,
}

impl Settings {
    /// Parses files given as name and text. A later file overrides an earlier one, key by key.
    pub fn parse(layers: &[(&str, &str)]) -> Result<Parsed<Self>, Diagnostics> {
        let mut value = Self::default();
        let (mut errors, mut warnings) = (Diagnostics::default(), Diagnostics::default());
        for (name, text) in layers {
            match read::layer(name, text, &mut value) {
                Ok(layer) => warnings.append(layer.warnings),
                Err(layer) => errors.append(layer),
            }
        }
        value.models.apply_agent_definitions(&value.agents);
        if errors.is_empty() { Ok(Parsed { value, warnings }) } else { Err(errors) }
    }

    /// Whether the agent is built in or defined, installed or not.
    pub fn has_agent(&self, name: &str) -> bool {
        BUILT_IN.contains(&name) || self.agents.contains_key(name)
    }

    /// The agent's definition, which is empty for a built-in agent that the settings do not change.
    pub fn definition_of(&self, agent: &str) -> AgentDefinition {
        self.agents.get(agent).cloned().unwrap_or_default()
    }

    /// Fills in the choice's model, if it is `cheapest` or is left to the settings.
    pub fn resolve_alias(&self, choice: &AgentChoice) -> Result<AgentChoice, NoCheapest> {
        let name = choice.name.clone();
        let default = self.agents.get(&name).and_then(|agent| agent.model.as_deref());
        let model = match choice.model.as_deref().or(default) {
            Some(CHEAPEST) => match self.models.cheapest(&name) {
                // The agent has one price for whichever model its server runs.
                None if self.models.price(choice).is_some() => default.filter(|m| *m != CHEAPEST),
                None => return Err(NoCheapest(name)),
                cheapest => cheapest,
            },
            model => model,
        };
        Ok(AgentChoice { model: model.map(str::to_owned), name })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agent: Vec::new(),
            slots: 5,
            checkouts: None,
            attempts: 3,
            timeout: Duration::from_mins(30),
            stall: Duration::from_mins(10),
            check_timeout: Duration::from_mins(30),
            slot_folder: None,
            budget: None,
            max_time: None,
            merge: true,
            project: ProjectSettings::default(),
            follow: FollowSettings::default(),
            rules: Vec::new(),
            agents: BTreeMap::new(),
            models: Models::default(),
            sandbox: SandboxSettings::default(),
            remote: Remote::default(),
            reviewer: Reviewer::default(),
            review: Review::default(),
            planner: Vec::new(),
            council: Vec::new(),
            tasks: BTreeMap::new(),
            actions: BTreeMap::new(),
            notify: None,
        }
    }
}

/// How to prepare, check and commit this project. Commands are shell lines.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(default)]
pub struct ProjectSettings {
    /// Commands that prepare a checkout. They run again after a manifest or lock file changes.
    pub setup: Vec<String>,
    /// Untracked files that every checkout needs. They are never committed.
    #[schemars(with = "Vec<String>")]
    pub copy: Vec<Pattern>,
    /// Commands that all work must pass.
    pub checks: Vec<String>,
    /// Slow checks, which run only on the tree that is to be merged.
    pub merge_checks: Vec<String>,
    /// Those of the checks that must not run in two checkouts at once.
    pub exclusive: Vec<String>,
    /// Commands whose new complaints send work back.
    pub lint: Vec<String>,
    /// Commands, such as formatters, that are run on a worker's result.
    pub fix: Vec<String>,
    /// Files that only you can let an agent change.
    #[schemars(with = "Vec<String>")]
    pub core: Vec<Pattern>,
    /// Files to which packets add lines side by side, without taking turns.
    #[schemars(with = "Vec<String>")]
    pub shared: Scope,
    /// A committed file whose text every packet includes.
    #[schemars(with = "String")]
    pub guidance: RepoPath,
    /// The subject of each commit, with `{id}`, `{title}` and the worker's `{subject}` to fill in.
    pub commit: String,
    /// Lines to add to each packet's commit, such as a sign-off.
    pub trailers: Vec<String>,
    /// Whether your `pre-commit` and `commit-msg` hooks judge each packet's commit.
    pub hooks: bool,
}

impl Default for ProjectSettings {
    fn default() -> Self {
        Self {
            setup: Vec::new(),
            copy: Vec::new(),
            checks: Vec::new(),
            merge_checks: Vec::new(),
            exclusive: Vec::new(),
            lint: Vec::new(),
            fix: Vec::new(),
            core: Vec::new(),
            shared: Scope::new(SHARED.into_iter().flat_map(str::parse).collect()),
            guidance: RepoPath::from_git("dualloop.md"),
            commit: crate::config::SUBJECT.to_owned(),
            trailers: Vec::new(),
            hooks: true,
        }
    }
}

/// A pattern that no added line may match.
#[derive(Clone, Debug, JsonSchema)]
pub struct Rule {
    /// The rule's name, as shown in findings.
    pub name: String,
    /// The rule in words. Workers are told it in advance.
    pub text: String,
    /// The paths that it covers. With none, it covers every file.
    #[schemars(default, with = "Vec<String>")]
    pub files: Vec<Pattern>,
    /// The regular expression that no added line may match.
    #[schemars(with = "AnyText")]
    pub forbid: Regex,
}

impl Rule {
    pub fn covers(&self, path: &RepoPath) -> bool {
        self.files.is_empty() || self.files.iter().any(|pattern| pattern.matches(path))
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.text, &self.files) == (&other.name, &other.text, &other.files)
            && self.forbid.as_str() == other.forbid.as_str()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(default)]
pub struct SandboxSettings {
    /// Where the machine has no sandbox, `auto` goes on without one, and `required` refuses.
    #[schemars(extend("default" = "auto"))]
    pub mode: SandboxMode,
    /// Extra files and folders that a worker may write.
    pub writable: Vec<String>,
    /// Files and folders that are hidden by default, and that the project needs to read.
    #[serde(default)]
    pub readable: Vec<String>,
    /// Extra files and folders that workers and checks may not read.
    #[serde(default)]
    pub hidden: Vec<String>,
    /// Variables that are withheld by default, and that the project needs. `*` matches any part of
    /// a name.
    #[serde(default)]
    pub env: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum SandboxMode {
    #[default]
    Auto,
    Required,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    #[default]
    Criteria,
    All,
}

impl Review {
    pub fn covers(self, packet: &crate::plan::Packet) -> bool {
        self == Self::All || !packet.criteria.is_empty()
    }
}

/// Who reviews a packet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    /// The run's agent, in a fresh conversation.
    #[default]
    Default,
    None,
    Agent(AgentChoice),
}
