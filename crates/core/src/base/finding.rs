//! What verification finds wrong with an attempt.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_SUBJECTS: usize = 20;

macro_rules! gates {
    ($($gate:ident $name:literal $advice:literal,)*) => {
        /// One kind of verification.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        pub enum Gate {
            $(#[serde(rename = $name)] $gate,)*
        }

        impl Gate {
            /// What to change when this gate sends back the most work.
            pub fn advice(self) -> &'static str {
                match self { $(Self::$gate => $advice,)* }
            }
        }

        impl fmt::Display for Gate {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$gate => $name,)* })
            }
        }
    };
}

// The names under which findings are reported. Journals store them, so none may change.
gates! {
    Worker "worker" "Make the packets smaller, or give them to another agent.",
    Scope "scope" "Give each packet all the files that it needs.",
    Git "git" "Say in the guidance that workers leave git alone.",
    Stubs "stubs" "Make the packets small enough to finish in one go.",
    Checks "checks" "Say in the guidance how to run the checks, and to do so before stopping.",
    Tests "tests" "Say in each task which tests may change, and allow `test-changes` there.",
    Rules "rules" "Put an example of what the rules ask for in the guidance.",
    Style "style" "Put an example of what the rules ask for in the guidance.",
    Review "review" "Make the criteria more exact, or turn them into checks.",
    Integration "integration" "Order packets that depend on each other with `after`.",
    Secrets "secrets" "Say in the guidance which placeholders stand for secrets.",
    Hooks "hooks" "Say in the guidance what the hooks ask of files and of commit messages.",
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Severity {
    /// The problem is fixed or only recorded, and never costs an attempt.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub gate: Gate,
    pub severity: Severity,
    /// What is wrong, in one sentence.
    pub message: String,
    /// Output or source lines, to be quoted as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// The rule or the files that it is about. These names are the same in every run.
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
