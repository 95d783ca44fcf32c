//! Nodes: other machines that provide slots.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::SlotNumber;
use crate::text::{count, list_some, one_line, shorten};

/// The most slots that one machine may have.
pub const MAX_SLOTS: u32 = 256;

const MAX_NAME_LENGTH: usize = 64;
const MAX_LISTED: usize = 100;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not {1}; use up to {MAX_NAME_LENGTH} ASCII letters, digits, `_` and `-`")]
pub struct InvalidName(String, &'static str);

/// Whether it is safe as a file name, in a ref and as part of a NATS subject.
pub fn is_plain_name(text: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

macro_rules! plain_name {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                match is_plain_name(&text) {
                    true => Ok(Self(text)),
                    false => Err(InvalidName(shorten(&text, 80), $what)),
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

plain_name! { NodeName, "a node's name" }
plain_name! {
    /// A capability that a node declares, and that a packet can require.
    Label, "a label"
}

/// What a node announces. Every release must be able to read this, if only to name its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
// In TypeScript, `Node` is the DOM's.
#[schemars(rename = "NodeInfo")]
pub struct Node {
    /// The node's unique name.
    pub name: NodeName,
    /// The version of dualloop that it runs.
    pub version: String,
    /// How many workers it runs at once.
    #[serde(default)]
    pub slots: u32,
    /// Its labels, which a packet's `on` can require.
    #[serde(default)]
    pub labels: Vec<Label>,
    /// The agents that it can start with no definition from a supervisor.
    #[serde(default)]
    pub agents: Vec<String>,
    /// Whether it is finishing its current attempts and taking no new ones.
    #[serde(default)]
    pub draining: bool,
    /// How many attempts it is running for other runs.
    #[serde(default)]
    pub lent_to_others: u32,
}

impl Node {
    /// Cleans and truncates the fields, so that whatever the node sent is safe to store and show.
    pub fn printable(mut self) -> Self {
        self.labels.truncate(MAX_LISTED);
        let agents =
            self.agents.iter().take(MAX_LISTED).map(|agent| one_line(agent, MAX_NAME_LENGTH));
        Self {
            version: one_line(&self.version, MAX_NAME_LENGTH),
            slots: self.slots.min(MAX_SLOTS),
            agents: agents.collect(),
            ..self
        }
    }

    /// Whether it takes deciding checks now, from a supervisor with that policy.
    pub fn takes_checks(&self, policy: &NodePolicy) -> bool {
        !self.draining
            && self.version == policy.version
            && self.labels.iter().any(|label| policy.trusted.contains(label))
    }

    /// Whether the two are equal apart from how busy they are.
    pub(crate) fn eq_ignoring_load(&self, other: &Self) -> bool {
        *self == Self { lent_to_others: self.lent_to_others, ..other.clone() }
    }
}

/// As in "north: 4 slots; labels gpu; agents claude; dualloop 0.1.0".
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, count(self.slots as usize, "slot"))?;
        if self.lent_to_others > 0 {
            write!(f, ", with {} of other runs", count(self.lent_to_others as usize, "attempt"))?;
        }
        if !self.labels.is_empty() {
            write!(f, "; labels {}", list_some(&self.labels, 10))?;
        }
        if !self.agents.is_empty() {
            write!(f, "; agents {}", list_some(&self.agents, 10))?;
        }
        write!(f, "; dualloop {}{}", self.version, if self.draining { "; draining" } else { "" })
    }
}

/// One slot among those of all machines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SlotId {
    /// The node that has the slot. `None` is the supervisor's own machine.
    pub node: Option<NodeName>,
    pub number: SlotNumber,
}

impl fmt::Display for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "slot {}", self.number)?;
        self.node.iter().try_for_each(|node| write!(f, " of {node}"))
    }
}

/// The part of a session's policy that concerns nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePolicy {
    /// The version that a node must have.
    pub version: String,
    /// How long a packet that fits no machine waits for one to join.
    pub patience: Duration,
    /// The agents whose definitions are sent with their attempts, so that any node can start them.
    pub travelling: Vec<String>,
    /// The agents that the supervisor's own machine cannot start.
    pub not_here: Vec<String>,
    /// The labels of the nodes that may run deciding checks.
    pub trusted: Vec<Label>,
}
