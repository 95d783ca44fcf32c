//! Friction: what slows workers down, as they report it or as the gates find it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id_of;
use crate::base::finding::{Finding, Gate};
use crate::run::state::PacketProgress;
use crate::text::{code, one_line};

const MAX_TEXT: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Friction {
    pub id: String,
    pub text: String,
}

/// Friction that keeps coming back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Escalation {
    /// The id that `lessons resolve` takes.
    pub id: String,
    /// What agents said.
    pub friction: String,
    /// How many packets and executions have met it since it was last resolved.
    pub count: u32,
}

impl fmt::Display for Escalation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} times, {})", self.friction, self.count, self.id)
    }
}

/// Returns the friction that the packet has met, without duplicates.
pub fn friction_of(progress: &PacketProgress) -> Vec<Friction> {
    let mut met: Vec<Friction> = Vec::new();
    for attempt in progress.attempts.iter().filter(|_| progress.query.is_none()) {
        let reported =
            attempt.worker_result.iter().flat_map(|worker_result| &worker_result.report.friction);
        let objections = attempt.findings.iter().filter(|f| f.rejects() && !attempt.overtaken);
        for text in reported.cloned().chain(objections.flat_map(seen_in)) {
            let text = one_line(&text, MAX_TEXT);
            let id = id_of('F', "", &text).filter(|id| met.iter().all(|known| known.id != *id));
            met.extend(id.map(|id| Friction { id, text }));
        }
    }
    met
}

fn seen_in(finding: &Finding) -> impl Iterator<Item = String> {
    finding.subjects.iter().map(|subject| match finding.gate {
        Gate::Rules => format!("Work is sent back for breaking the rule {}", code(subject)),
        gate => format!("The {gate} gate sends work back over {}", code(subject)),
    })
}
