//! A check that counts against the work, and how it is told to the worker.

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
    /// It fails without the work too, and this is new.
    FailsMore(String),
    /// It exits with 0, but only after changing these tracked files.
    Rewrites(Vec<RepoPath>),
}

impl Failure {
    pub fn of(output: CommandOutput) -> Self {
        Self { output, cause: Cause::Fails }
    }

    /// `circumstance` goes between a failure and its full stop.
    pub fn finding(&self, gate: Gate, circumstance: &str) -> Finding {
        let account = self.output.account();
        let message = match &self.cause {
            Cause::Fails => format!("{account}{circumstance}."),
            Cause::FailsMore(news) => {
                format!("{account}{circumstance}. It failed before too, but this is new: {news}.")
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
