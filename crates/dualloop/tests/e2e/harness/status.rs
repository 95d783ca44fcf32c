//! `status --json`, as another program reads it.
//!
//! These types are not the product's own, so that renaming a field there fails a test here.

use serde::Deserialize;

use super::{World, eventually};

#[derive(Debug, PartialEq, Deserialize)]
pub struct Status {
    pub run: Option<String>,
    pub state: Option<String>,
    pub branch: Option<String>,
    pub cost_usd: Option<f64>,
    pub packets: Vec<PacketStatus>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct PacketStatus {
    pub id: String,
    pub state: State,
    pub merged: bool,
    pub attempts: u32,
    pub commit: Option<String>,
    pub reason: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Implementing,
    PendingReview,
    Integrating,
    AwaitingInput,
    Done,
    Failed,
    Skipped,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Finding {
    pub attempt: u32,
    pub gate: Gate,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Worker,
    Scope,
    Git,
    Stubs,
    Checks,
    Tests,
    Rules,
    Style,
    Review,
    Integration,
    Secrets,
    Hooks,
    #[serde(rename = "special-cases")]
    SpecialCases,
    Suppressions,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    Minor,
    Moderate,
    Critical,
}

impl PacketStatus {
    /// The kinds of its findings, in order, with repeats in a row left out.
    pub fn verdicts(&self) -> Vec<(Gate, Severity)> {
        let mut verdicts: Vec<_> = self.findings.iter().map(|f| (f.gate, f.severity)).collect();
        verdicts.dedup();
        verdicts
    }

    #[track_caller]
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap()
    }
}

impl World {
    #[track_caller]
    pub fn status(&self) -> Status {
        serde_json::from_str(&self.dualloop("status --json").exits(0).stdout).unwrap()
    }

    #[track_caller]
    pub fn packet(&self, id: &str) -> PacketStatus {
        self.status().packets.into_iter().find(|packet| packet.id == id).unwrap()
    }

    #[track_caller]
    pub fn await_state(&self, id: &str, state: State) {
        eventually(&format!("`{id}` to be {state:?}"), || {
            self.status().packets.iter().any(|p| p.id == id && p.state == state).then_some(())
        });
    }
}
