//! The policy and flags of a session, as its first event stores them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::agent::AgentChoice;
use crate::base::node::NodePolicy;
use crate::base::scope::{Pattern, Scope};
use crate::config::permissions::TaskPermissions;
use crate::config::{Review, Reviewer};

/// The settings that decisions depend on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub ladder: Vec<AgentChoice>,
    pub reviewer: Reviewer,
    pub review: Review,
    /// The number of slots on the supervisor's own machine.
    pub slots: u32,
    /// The most clean checkouts on the supervisor's own machine. There is always one.
    pub checkouts: u32,
    /// Set if nodes may provide more slots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodePolicy>,
    pub attempts: u32,
    pub merge: bool,
    pub budget_usd: Option<f64>,
    /// The agents that accept a spending cap, each with the smallest that it takes, in US dollars.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub smallest_caps: BTreeMap<String, f64>,
    pub deadline: Option<Timestamp>,
    /// Whether workers wait for the baseline. The project's commands must be known to start before
    /// money is spent on a worker.
    pub baseline_first: bool,
    /// What confines checks and workers, as in "Landlock ABI 6". `None` if nothing does.
    pub sandbox: Option<String>,
    /// The most slots that each of these agents may have.
    pub shares: BTreeMap<String, u32>,
    /// Names that stand for a model, such as `claude:cheapest`, and what they stand for.
    pub aliases: Vec<(AgentChoice, AgentChoice)>,
    /// The planner's ladder. Empty if nothing is to be replanned.
    pub planner: Vec<AgentChoice>,
    pub council: Vec<AgentChoice>,
    /// Files that only the user can grant.
    pub core: Vec<Pattern>,
    /// Files that do not make packets take turns.
    pub shared: Scope,
    pub project_checks: Vec<String>,
    /// Set for a session that only drops, merges or discards work. It calls no agent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub without_agents: bool,
    /// Set if the run is a scheduled task's.
    pub task: Option<TaskPermissions>,
    /// Set if the run only tries a past packet again, and so must leave no trace.
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The text that the worker gets in place of the guidance file.
    pub guidance: String,
}

impl Policy {
    pub fn resolve_alias<'a>(&'a self, choice: &'a AgentChoice) -> &'a AgentChoice {
        self.aliases.iter().find(|(alias, _)| alias == choice).map_or(choice, |(_, meant)| meant)
    }
}

/// The options that the user gave on the command line. They override the settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub agent: Vec<AgentChoice>,
    pub slots: Option<u32>,
    pub merge: Option<bool>,
    pub budget_usd: Option<f64>,
    pub max_time: Option<Duration>,
    /// Push the run's branch, and open a pull request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pr: bool,
    /// With `pr`, open one for each packet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pr_each: bool,
    /// The first packet is to fix the project checks that fail on the base.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fix_base: bool,
}

impl Flags {
    /// Fills in what was not given this time from the session before.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            agent: if self.agent.is_empty() { earlier.agent.clone() } else { self.agent },
            slots: self.slots.or(earlier.slots),
            merge: self.merge.or(earlier.merge),
            budget_usd: self.budget_usd.or(earlier.budget_usd),
            max_time: self.max_time.or(earlier.max_time),
            pr: self.pr || (earlier.pr && self.merge.is_none()),
            pr_each: self.pr_each || (earlier.pr_each && self.merge.is_none()),
            fix_base: self.fix_base || earlier.fix_base,
        }
    }
}
