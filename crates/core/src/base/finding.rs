//! What verification finds wrong with an attempt.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_SUBJECTS: usize = 20;

/// One kind of verification.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Worker => "worker",
            Self::Scope => "scope",
            Self::Git => "git",
            Self::Stubs => "stubs",
            Self::Checks => "checks",
            Self::Tests => "tests",
            Self::Rules => "rules",
            Self::Style => "style",
            Self::Review => "review",
            Self::Integration => "integration",
            Self::Secrets => "secrets",
            Self::Hooks => "hooks",
        })
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Severity {
    /// It is fixed or only recorded, and never costs an attempt.
    Minor,
    /// The work breaks a rule, and is sent back.
    Moderate,
    /// The work fails, and is sent back.
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Minor => "MINOR",
            Self::Moderate => "MODERATE",
            Self::Critical => "CRITICAL",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub gate: Gate,
    pub severity: Severity,
    /// One sentence.
    pub message: String,
    /// Output or source lines, to be quoted as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// The rule or the files that it is about, named alike in every run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
}

impl Finding {
    pub fn new(gate: Gate, severity: Severity, message: impl Into<String>) -> Self {
        Self { gate, severity, message: message.into(), evidence: None, subjects: Vec::new() }
    }

    pub fn about<T: ToString>(self, subjects: impl IntoIterator<Item = T>) -> Self {
        let subjects: BTreeSet<_> = subjects.into_iter().map(|it| it.to_string()).collect();
        Self { subjects: subjects.into_iter().take(MAX_SUBJECTS).collect(), ..self }
    }

    pub fn with_evidence(self, evidence: impl Into<String>) -> Self {
        let evidence = evidence.into();
        Self { evidence: (!evidence.trim().is_empty()).then_some(evidence), ..self }
    }

    /// Whether it sends the work back.
    pub fn rejects(&self) -> bool {
        self.severity > Severity::Minor
    }
}
