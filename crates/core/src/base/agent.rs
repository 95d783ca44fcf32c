//! Agent choices and roles, token usage, and outages.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The agents that need no definition.
pub const BUILT_IN: &[&str] = &["claude", "codex", "copilot", "gemini", "opencode", "agy", LLAMA];
/// The built-in agent that is a model endpoint, not a program.
pub const LLAMA: &str = "llama";

/// An agent and, optionally, its model: `NAME` or `NAME:MODEL`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentChoice {
    pub name: String,
    pub model: Option<String>,
}

impl AgentChoice {
    /// The named agent, with its default model.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), model: None }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an agent; write NAME or NAME:MODEL, as in `claude` or `claude:opus`")]
pub struct InvalidAgentChoice(String);

impl std::str::FromStr for AgentChoice {
    type Err = InvalidAgentChoice;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, model) = text.split_once(':').map_or((text, None), |(n, m)| (n, Some(m)));
        // A leading dash would reach the agent's command line as a flag.
        let is_word = |part: &str| {
            !part.is_empty()
                && !part.starts_with('-')
                && !part.contains(|c: char| c.is_whitespace() || c.is_control())
        };
        if is_word(name) && model.is_none_or(is_word) {
            Ok(Self { name: name.to_owned(), model: model.map(str::to_owned) })
        } else {
            Err(InvalidAgentChoice(text.to_owned()))
        }
    }
}

impl fmt::Display for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{}:{model}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// What an agent is called for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Implementer,
    Reviewer,
    Planner,
    /// Gives advice, or answers `ask`.
    Council,
    /// Follows a scheduled task's skill.
    Task,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Implementer => "implementer",
            Self::Reviewer => "reviewer",
            Self::Planner => "planner",
            Self::Council => "council",
            Self::Task => "task",
        }
    }

    /// Whether the role only reads. Its changes are discarded, so a built-in agent gets no tools
    /// that write.
    pub fn is_read_only(self) -> bool {
        match self {
            Self::Implementer | Self::Task => false,
            Self::Reviewer | Self::Planner | Self::Council => true,
        }
    }
}

/// Tokens and money. A cost of `None` is unknown, which is not the same as free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of the input that was read from the vendor's cache.
    pub cached_tokens: u64,
    /// All output.
    pub output_tokens: u64,
    /// The cost in US dollars, if it is known.
    pub cost_usd: Option<f64>,
    /// The number of calls of unknown cost. If there are any, `cost_usd` is only a lower bound.
    pub unpriced_calls: u32,
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b),
            unpriced_calls: self.unpriced_calls.saturating_add(other.unpriced_calls),
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| total + part)
    }
}

/// A conversation that a later attempt can continue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    /// The usage that the CLI has reported so far. Some CLIs report running totals, from which this
    /// is subtracted.
    pub totals: Usage,
}

/// A failure of the agent itself, for which the packet is not to blame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub kind: OutageKind,
    /// The cause in the agent's words, and the remedy where we know one.
    pub message: String,
    /// Whether it affects only one model, so that the agent's other models may work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_one_model: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutageKind {
    /// Only the user can fix it: no login, no credit, no such model.
    NeedsUser,
    /// A usage limit that ends at a known time.
    LimitUntil(Timestamp),
    /// A rate limit, a server error or no network, with no known end.
    Passing,
}
