//! What verification finds wrong with an attempt.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use crate::text::{printable, shorten};

const MAX_SUBJECTS: usize = 20;
const MAX_LINES: usize = 40;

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
    SpecialCases "special-cases" "Say in each task which inputs are special, or give it hidden checks.",
    Suppressions "suppressions" "Say in the guidance how to satisfy the linter, and when it may be silenced.",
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
    /// The source lines that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<SourceLine>,
    /// The allowance that would lift it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceLine {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub text: String,
    /// Whether it is from the file as it was before the change.
    #[serde(default)]
    pub is_old: bool,
}

impl SourceLine {
    pub fn new(file: impl ToString, line: usize, text: &str) -> Self {
        let text = shorten(&printable(text.trim()), 200);
        Self { file: file.to_string(), line, text, is_old: false }
    }

    pub fn old(file: impl ToString, line: usize, text: &str) -> Self {
        Self { is_old: true, ..Self::new(file, line, text) }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", printable(&self.file), self.line)
    }

    /// Quotes the lines. If any is old, each is marked as in a diff.
    pub fn quote(lines: &[Self]) -> String {
        let is_diff = lines.iter().any(|it| it.is_old);
        let sign = |it: &Self| {
            if it.is_old {
                "- "
            } else if is_diff {
                "+ "
            } else {
                ""
            }
        };
        lines.iter().map(|it| format!("{}{}: {}\n", sign(it), it.place(), it.text)).collect()
    }
}

impl Finding {
    pub fn new(gate: Gate, severity: Severity, message: impl Into<String>) -> Self {
        let (subjects, lines) = (Vec::new(), Vec::new());
        Self {
            gate,
            severity,
            message: message.into(),
            evidence: None,
            subjects,
            lines,
            allowance: None,
        }
    }

    pub fn about<T: ToString>(self, subjects: impl IntoIterator<Item = T>) -> Self {
        let subjects: BTreeSet<_> = subjects.into_iter().map(|it| it.to_string()).collect();
        Self { subjects: subjects.into_iter().take(MAX_SUBJECTS).collect(), ..self }
    }

    pub fn with_evidence(self, evidence: impl Into<String>) -> Self {
        let evidence = evidence.into();
        Self { evidence: (!evidence.trim().is_empty()).then_some(evidence), ..self }
    }

    /// Sets its lines. They are its evidence too, unless it has other.
    pub fn with_lines(self, lines: impl IntoIterator<Item = SourceLine>) -> Self {
        let lines: Vec<_> = lines.into_iter().take(MAX_LINES).collect();
        let evidence = self.evidence.clone().unwrap_or_else(|| SourceLine::quote(&lines));
        Self { lines, ..self }.with_evidence(evidence)
    }

    pub fn lifted_by(self, allowance: Allowance) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    pub fn is_lifted_by(&self, allowed: &[Allowance]) -> bool {
        self.allowance.is_some_and(|it| allowed.contains(&it))
    }

    /// Whether it sends the work back.
    pub fn rejects(&self) -> bool {
        self.severity > Severity::Minor
    }
}
