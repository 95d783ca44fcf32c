//! What a user can allow that a gate would refuse.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::spelling::suggest;

/// Something that a gate would otherwise refuse.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Allowance {
    Stubs,
    TestChanges,
    SpecialCases,
    Suppressions,
    Secrets,
    LargeFiles,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is nothing that can be allowed; {help}", help = suggest(.0, &Allowance::ALL.map(Allowance::as_str)))]
pub struct InvalidAllowance(String);

impl Allowance {
    pub const ALL: [Self; 6] = [
        Self::Stubs,
        Self::TestChanges,
        Self::SpecialCases,
        Self::Suppressions,
        Self::Secrets,
        Self::LargeFiles,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stubs => "stubs",
            Self::TestChanges => "test-changes",
            Self::SpecialCases => "special-cases",
            Self::Suppressions => "suppressions",
            Self::Secrets => "secrets",
            Self::LargeFiles => "large-files",
        }
    }
}

impl FromStr for Allowance {
    type Err = InvalidAllowance;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.into_iter().find(|allowance| allowance.as_str() == text);
        known.ok_or_else(|| InvalidAllowance(text.to_owned()))
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
