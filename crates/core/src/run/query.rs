//! A question that is put to an agent. It is a packet like any other, except that it is in no
//! plan, owns no file, and ends in an answer instead of a commit.

use serde::{Deserialize, Serialize};

use super::event::Work;
use crate::base::agent::{AgentChoice, Role};
use crate::base::id::{PacketId, PacketNumber};
use crate::base::scope::Scope;
use crate::plan::{Packet, Plan};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub purpose: QueryPurpose,
    /// A ladder of agents to try in turn. Empty means the run's.
    pub agent: Vec<AgentChoice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryPurpose {
    /// The user's own question. It may be large and is never asked again, so it is not stored.
    Ask(#[serde(skip)] Question),
    /// Make a plan.
    Plan { goal: String },
    /// Find the files of a list's tasks that name none.
    Locate {
        #[serde(skip)]
        plan: Plan,
        unplaced: Vec<PacketId>,
    },
    /// Unblock a packet that has asked a question or is out of attempts.
    Replan(StuckPacket),
    /// Say why a packet keeps failing.
    Diagnose(StuckPacket),
    /// Propose one change to the guidance. `trouble` is what went wrong, in Markdown.
    Improve { guidance: String, trouble: String },
}

/// A snapshot of a stuck packet, taken when the planner or the council was consulted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StuckPacket {
    pub subject: PacketNumber,
    /// Its task, its question and its findings, in Markdown.
    #[serde(rename = "dossier")]
    pub case_report: String,
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    pub prompt: String,
    /// A persona, or standing instructions.
    pub packet: Option<String>,
    /// Texts to work on, each with its name.
    pub inputs: Vec<(String, String)>,
}

impl Query {
    pub fn role(&self) -> Role {
        match self.purpose {
            QueryPurpose::Ask(_) | QueryPurpose::Diagnose(_) => Role::Council,
            QueryPurpose::Plan { .. }
            | QueryPurpose::Locate { .. }
            | QueryPurpose::Replan(_)
            | QueryPurpose::Improve { .. } => Role::Planner,
        }
    }

    /// The packet that the query is about, if any.
    pub fn case(&self) -> Option<&StuckPacket> {
        match &self.purpose {
            QueryPurpose::Replan(case) | QueryPurpose::Diagnose(case) => Some(case),
            QueryPurpose::Ask(_)
            | QueryPurpose::Plan { .. }
            | QueryPurpose::Locate { .. }
            | QueryPurpose::Improve { .. } => None,
        }
    }

    pub(crate) fn packet(&self) -> Packet {
        let (id, title) = match self.purpose {
            QueryPurpose::Ask(_) => ("ask", "Answer a question"),
            QueryPurpose::Plan { .. } => ("planner", "Plan the work"),
            QueryPurpose::Locate { .. } => ("planner", "Find each task's files"),
            QueryPurpose::Replan(_) => ("planner", "Replan"),
            QueryPurpose::Diagnose(_) => ("council", "Diagnose"),
            QueryPurpose::Improve { .. } => ("planner", "Improve the guidance"),
        };
        let packet = Packet::new(PacketId::from_static(id), title, Scope::default());
        Packet { agent: self.agent.clone(), ..packet }
    }
}
