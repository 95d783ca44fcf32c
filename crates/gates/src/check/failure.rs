//! A check failure that is blamed on the change, and the finding that reports it.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, list_some, quoted};

use super::CommandOutput;

#[derive(Debug)]
pub struct Failure {
    pub output: CommandOutput,
    pub(crate) cause: Cause,
}

#[derive(Debug)]
pub(crate) enum Cause {
    Fails,
    /// The check fails on the base too. The text describes the new failures.
    FailsMore(String),
    /// The check exits with 0, but only after changing these tracked files.
    Rewrites(Vec<RepoPath>),
}

impl Failure {
    pub fn of(output: CommandOutput) -> Self {
        Self { output, cause: Cause::Fails }
    }

    /// Whether some of the check's tests fail on the base too, and may go on failing.
    pub fn is_partly_excused(&self) -> bool {
        matches!(self.cause, Cause::FailsMore(_))
    }

    /// Builds the finding. `circumstance` is appended to its first sentence, before the full stop.
    pub fn finding(&self, gate: Gate, circumstance: &str) -> Finding {
        let account = self.output.describe();
        let message = match &self.cause {
            Cause::Fails => format!("{account}{circumstance}."),
            Cause::FailsMore(added) => {
                format!("{account}{circumstance}. It failed before too, but this is new: {added}.")
            }
            Cause::Rewrites(paths) => format!(
                "{}, or `setup`, changes {}, so a fresh clone would test other files than are \
                 merged. Hand in files that they leave as they are.",
                quoted(&self.output.command),
                list_some(paths.iter().map(|path| code(path.as_str())), 10)
            ),
        };
        Finding::new(gate, Severity::Critical, message).with_evidence(self.output.transcript())
    }
}
