//! The verdicts of checks, and the proof that a commit needs in order to land.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::ObjectId;
use crate::text::{code, count, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    /// It failed, then passed on the same files.
    Flaky,
    /// The only tests that fail also fail without the work.
    AlreadyFailing,
    /// It gives no usable verdict without the work, so it says nothing about the work.
    Broken,
    Failed,
}

impl Verdict {
    pub fn passed(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckRecord {
    pub command: String,
    pub verdict: Verdict,
}

/// A project check that cannot judge any work: on the base it gives no verdict, or fails in a way
/// that cannot be compared with a later failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokenCheck {
    pub command: String,
    /// What happened, as in "`make test` exited with status 2, and no test ran".
    pub account: String,
    /// The command and an excerpt of its output.
    pub transcript: String,
}

impl BrokenCheck {
    /// The message that says why these checks stop the run, and what the user can do.
    pub fn explain<'a>(checks: impl IntoIterator<Item = &'a Self>) -> String {
        let mut text = String::new();
        for Self { account, transcript, .. } in checks {
            text += &format!(
                "A project check cannot judge any work, since it is broken without it: \
                 {account}.\n{}\n\n",
                transcript.trim_end()
            );
        }
        text + "Do one of these, and then go on:\n\
                - Fix the check, or what it needs: `setup`, `copy`, `check_timeout` or `[sandbox]`.\n\
                - List it under `checks` in the packet that is to fix it. That packet goes first.\n\
                - Pass `--fix-base`, which lists it in the first packet.\n\
                - Move it from `checks` to `lint`, which is held only to new complaints."
    }

    /// The same message, for a change that belongs to no run.
    pub fn explain_alone(&self) -> String {
        format!(
            "This check cannot judge the change, since it is broken on the base too: {}.\n{}\n\n\
             Install what it needs, or name other commands with `--check` and `--setup`. To keep \
             such settings, run `dualloop init` and commit dualloop.toml on the base.",
            self.account,
            self.transcript.trim_end()
        )
    }
}

/// What a change does to the tests. The first three are read from the source, in the languages
/// that are parsed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TestChanges {
    pub added: Vec<String>,
    /// Those whose assertions differ, for better or worse.
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Those that fail on the base, and pass with the change.
    pub newly_passing: Vec<String>,
}

/// A note on what the gates verified about an attempt, or could not, beyond its checks' verdicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateNote {
    OldTestsPass,
    /// It only adds tests, so the old ones run once, on the tree that is to be merged.
    OldTestsAreDue,
    OldTestsPassOnBranch,
    /// Its checks ran on it together with this many other packets.
    Batched(usize),
    /// Every test that this command ran on the old code still runs.
    SameTestsRan(String),
    /// This command's output did not say which tests ran.
    TestsUncounted(String),
    /// This command fails with the packet's tests on the old code.
    Proved(String),
    /// This check fails without the work, and passes with it.
    TurnedGreen(String),
    /// This many of that check's tests fail without the work, and pass with it.
    Mended(String, usize),
    /// That check runs this many more tests.
    Added(String, usize),
    /// The work adds to tests that were there, but no check shows a new test or a mended one.
    TestsEdited,
    /// No check shows a new test or a mended one.
    Undistinguished,
    Linted(String),
    /// This linter fails with and without the work, and does not say why.
    LintUnread(String),
    NoSandbox,
}

impl GateNote {
    /// The check that it is about, if it is about one.
    pub fn check(&self) -> Option<&str> {
        match self {
            Self::SameTestsRan(check)
            | Self::TestsUncounted(check)
            | Self::Proved(check)
            | Self::TurnedGreen(check)
            | Self::Mended(check, _)
            | Self::Added(check, _) => Some(check),
            _ => None,
        }
    }

    /// Whether it tells the old code from the new.
    pub fn is_gain(&self) -> bool {
        matches!(self, Self::Proved(_) | Self::TurnedGreen(_) | Self::Mended(..) | Self::Added(..))
    }

    pub(crate) fn is_about_tests(&self) -> bool {
        !matches!(self, Self::Linted(_) | Self::LintUnread(_) | Self::NoSandbox)
    }
}

impl std::fmt::Display for GateNote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let quoted = |command: &str| code(&one_line(command, 300));
        f.write_str(&match self {
            Self::OldTestsPass => "The old versions of the tests that it changed pass too".into(),
            Self::OldTestsAreDue => {
                "**Not verified:** that the old tests pass without those that it adds. They run before the merge.".into()
            }
            Self::OldTestsPassOnBranch => "The old tests pass without those that were added".into(),
            Self::Batched(others) => {
                format!("The project's tests ran on it together with {}", count(*others, "other packet"))
            }
            Self::SameTestsRan(check) => {
                format!("{} still runs every test that it ran", quoted(check))
            }
            Self::TestsUncounted(check) => {
                format!(
                    "**Not verified:** which tests {} ran, as its output does not say.",
                    quoted(check)
                )
            }
            Self::Proved(check) => {
                format!("{} fails with its tests on the old code", quoted(check))
            }
            Self::TurnedGreen(check) => format!("{} went from red to green", quoted(check)),
            Self::Mended(check, tests) => {
                format!("In {}, {} went from red to green", quoted(check), count(*tests, "test"))
            }
            Self::Added(check, tests) => {
                format!("{} runs {}", quoted(check), count(*tests, "new test"))
            }
            Self::TestsEdited => {
                "**Weak evidence:** it edits tests, but none was seen to be new or to go \
                                  from red to green."
                    .into()
            }
            Self::Undistinguished => {
                "**Weak evidence:** no test is new or went from red to green, so \
                                      no test tells the old code from the new."
                    .into()
            }
            Self::Linted(command) => format!("{} found nothing new", quoted(command)),
            Self::LintUnread(command) => format!(
                "**Not verified:** what {} finds, as it fails without a word, as it did before.",
                quoted(command)
            ),
            Self::NoSandbox => {
                "**Not verified:** what it wrote outside its slot, as there was no sandbox.".into()
            }
        })
    }
}

/// Checks that ran in the clean checkout at one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub commit: ObjectId,
    pub checks: Vec<CheckRecord>,
}

impl Build {
    pub fn has_no_failures(&self) -> bool {
        self.checks.iter().all(|check| check.verdict != Verdict::Failed)
    }
}

/// Proof that a commit may land or be merged: each required check has a verdict, and none failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Verified(Build);

impl Verified {
    /// Returns the build unchanged if a check failed, or a required one has no verdict.
    pub fn new<'a>(
        required: impl IntoIterator<Item = &'a str>,
        build: Build,
    ) -> Result<Self, Build> {
        let judged: BTreeSet<_> = build.checks.iter().map(|check| check.command.as_str()).collect();
        let is_complete = required.into_iter().all(|command| judged.contains(command));
        if is_complete && build.has_no_failures() { Ok(Self(build)) } else { Err(build) }
    }

    pub fn commit(&self) -> &ObjectId {
        &self.0.commit
    }

    pub fn build(&self) -> &Build {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_needs_a_verdict_for_each_required_check_and_no_failure() {
        let build = |verdict| Build {
            commit: ObjectId::parse(&"a".repeat(40)).unwrap(),
            checks: vec![CheckRecord { command: "test".into(), verdict }],
        };
        assert!(Verified::new(["test"], build(Verdict::Flaky)).is_ok());
        assert!(Verified::new(["test"], build(Verdict::Failed)).is_err());
        assert!(Verified::new(["test", "build"], build(Verdict::Passed)).is_err());
    }
}
