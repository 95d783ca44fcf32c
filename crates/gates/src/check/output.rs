//! The result of running one shell command.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dualloop_core::base::check::BrokenCheck;
use dualloop_core::base::exit::Exit;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::duration::format_duration;
use dualloop_core::text::excerpt::excerpt;
use dualloop_core::text::{code, quoted};
use serde::{Deserialize, Serialize};

use crate::reports::{self, TestRun};

/// The exit codes of `timeout`, and of a shell whose command was killed.
const KILLED_CODES: [i32; 3] = [124, 137, 143];
const COLLISIONS: [&str; 5] = [
    "address already in use",
    "eaddrinuse",
    "port is already allocated",
    "database is locked",
    "is being accessed by other users",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandOutput {
    pub command: String,
    exit: Exit,
    pub elapsed: Duration,
    /// The whole output if the command failed, kept for comparing a linter's complaints.
    complaints: Arc<str>,
    excerpt: Arc<str>,
    tests: Option<Arc<TestRun>>,
    interference: Option<Interference>,
    /// Whether the command selects tests by what has changed, so two runs may run different tests.
    pub selects_tests: bool,
    /// The tracked files in the clean checkout that differed from the commit when the command
    /// ended.
    pub rewritten: BTreeSet<RepoPath>,
}

/// A reason why a failed command's output may not reflect the state of the code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Interference {
    /// The sandbox denied the command access to this path.
    Denied(String),
    /// The command looks for this folder, which exists only beside the user's checkout.
    Neighbour(String),
    /// A failure may end the command early, for this reason.
    MayStop(String),
}

/// An error that blocks all verification until the user fixes it. Each variant holds its message.
#[derive(Debug, PartialEq, Eq)]
pub enum Unverifiable {
    /// `setup` fails without the change.
    SetUpFailed(String),
    /// A check is broken without the change.
    BrokenBase(String),
    /// A packet's check now fails on the files on which it passed.
    TurnedRed(String),
}

/// How a check ended on the base, which decides the failures that it excuses.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum BaseStatus {
    Green,
    /// It failed, but ran to its end and names every failure. Only those may fail with the change.
    Red,
    /// It failed in a way that excuses nothing. The text says how it ended, and why.
    Broken(String),
}

impl CommandOutput {
    /// Parses a command's output. `reports` is the text of the test reports that it wrote to files.
    pub fn new(
        command: &str,
        exit: Exit,
        elapsed: Duration,
        output: String,
        reports: &str,
    ) -> Self {
        Self {
            command: command.to_owned(),
            complaints: if exit == Exit::Code(0) { "" } else { &output }.into(),
            exit,
            elapsed,
            excerpt: excerpt(&reports::without_passing_tests(&output)).into(),
            tests: TestRun::parse(&(output + reports)).map(Arc::new),
            interference: None,
            selects_tests: false,
            rewritten: BTreeSet::new(),
        }
    }

    pub fn with_interference(self, interference: Option<Interference>) -> Self {
        Self { interference, ..self }
    }

    pub fn without_complaints(&self) -> Self {
        Self { complaints: Arc::default(), ..self.clone() }
    }

    /// A copy with nothing that the command printed, but for the names of its tests.
    pub(crate) fn without_text(&self) -> Self {
        Self { excerpt: Arc::default(), ..self.without_complaints() }
    }

    /// The test results, if the output is that of a known test runner.
    pub fn tests(&self) -> Option<&TestRun> {
        self.tests.as_deref()
    }

    pub fn excerpt(&self) -> &str {
        &self.excerpt
    }

    pub fn complaints(&self) -> &str {
        &self.complaints
    }

    pub(crate) fn base_status(&self) -> BaseStatus {
        if self.passed() {
            return BaseStatus::Green;
        }
        let incomplete_reason = self
            .tests()
            .map_or(Some("it prints no test report that can be read"), TestRun::incomplete_reason);
        let cause = match (&self.interference, incomplete_reason) {
            (Some(Interference::Denied(place)), _) => {
                format!("the sandbox denied it access to {place}")
            }
            _ if !self.has_verdict() => return BaseStatus::Broken(self.describe()),
            (Some(Interference::Neighbour(folder)), _) => {
                format!("it looks for {}, which lies only beside your checkout", code(folder))
            }
            (Some(Interference::MayStop(cause)), _) if self.tests.is_some() => cause.clone(),
            (_, Some(incomplete_reason)) => incomplete_reason.to_owned(),
            (_, None) => return BaseStatus::Red,
        };
        BaseStatus::Broken(format!("{}, and {cause}", self.describe()))
    }

    /// Describes the check as broken. `None` if it passed, or if its failures can be excused.
    pub fn as_broken(&self) -> Option<BrokenCheck> {
        let BaseStatus::Broken(account) = self.base_status() else { return None };
        Some(BrokenCheck { command: self.command.clone(), account, transcript: self.transcript() })
    }

    /// Describes the failures that the failed run `before` does not excuse. `None` if there are
    /// none.
    pub fn newly_failing(&self, before: &Self) -> Option<String> {
        let Some(tests) = before.tests().filter(|_| before.base_status() == BaseStatus::Red) else {
            return (!self.passed()).then(|| "nothing shows which tests failed before".into());
        };
        match self.base_status() {
            BaseStatus::Green => None,
            BaseStatus::Red => reports::newly_failing(tests, self.tests()),
            BaseStatus::Broken(account) => {
                reports::newly_failing(tests, self.tests()).or(Some(account))
            }
        }
    }

    /// Whether the exit status is a real verdict: the command started, ended in time, and was
    /// denied nothing by the sandbox.
    pub fn has_verdict(&self) -> bool {
        matches!(self.exit, Exit::Code(status) if !KILLED_CODES.contains(&status))
            && !self.could_not_start()
            && !self.was_denied()
    }

    /// Whether it failed as it would if another run of it held a port or a database.
    pub fn may_have_collided(&self) -> bool {
        let text = self.complaints.to_lowercase();
        COLLISIONS.iter().any(|words| text.contains(words))
    }

    pub fn was_denied(&self) -> bool {
        matches!(self.interference, Some(Interference::Denied(_)))
    }

    pub fn passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Whether the shell failed to find or execute the command.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit, Exit::Code(126 | 127) | Exit::NotStarted(_))
    }

    /// Describes how the command ended, as in "`make test` exited with status 2".
    pub fn describe(&self) -> String {
        let how = match &self.exit {
            Exit::Code(status) => format!("exited with status {status}"),
            Exit::Signal(signal) => format!("was killed by signal {signal}"),
            Exit::NotStarted(cause) => format!("could not start ({cause})"),
            Exit::Cancelled => "was ended by a signal".to_owned(),
            Exit::TimedOut | Exit::Stalled => {
                format!("timed out after {}", format_duration(self.elapsed))
            }
        };
        format!("{} {how}", quoted(&self.command))
    }

    /// The command and its output, as a terminal would show them.
    pub fn transcript(&self) -> String {
        format!("$ {}\n{}", dualloop_core::text::shorten(&self.command, 2_000), self.excerpt)
    }

    /// The error for a `setup` that fails with no packet's work in the checkout.
    pub fn as_set_up_error(&self) -> Unverifiable {
        Unverifiable::SetUpFailed(format!(
            "The project's set-up failed: {}. Fix `setup` in dualloop.toml, or what it needs.\n{}",
            self.describe(),
            self.transcript()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_shown_in_whole_seconds_unless_it_is_under_one() {
        for (milliseconds, shown) in [(250, "250ms"), (2_040, "2s")] {
            let elapsed = Duration::from_millis(milliseconds);
            let account =
                CommandOutput::new("make", Exit::TimedOut, elapsed, String::new(), "").describe();
            assert_eq!(account, format!("`make` timed out after {shown}"));
        }
    }
}
