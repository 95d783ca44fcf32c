//! The steps that are taken in a clean checkout, where no worker is ever started. They are the same
//! here and on a trusted node.

use std::collections::BTreeSet;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_gates::check::{CommandOutput, Freshness};
use dualloop_gates::reports::may_write;
use serde::{Deserialize, Serialize};

use super::{Checkout, DiskTime};
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;

#[derive(Serialize, Deserialize)]
pub(crate) enum CleanStep {
    Prepare {
        commit: ObjectId,
        freshness: Freshness,
    },
    /// Runs a check. If it is a `hidden` one, `command` is only its name.
    Run {
        command: String,
        hidden: Option<String>,
    },
    /// Keeps the build output of that commit, provisionally.
    Keep {
        commit: ObjectId,
        freshness: Freshness,
    },
    /// Says whether the work whose output was kept has been accepted.
    Settle {
        is_accepted: bool,
    },
    ForgetSetUp,
}

/// What a series of steps gave.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CleanResult {
    /// That of the last step: of its check, or of the `setup` that failed.
    pub(crate) output: Option<CommandOutput>,
    /// The prepared commit, if `setup` has run on exactly its tree.
    pub(crate) set_up_for: Option<ObjectId>,
}

/// What is known of the commit that a clean checkout was prepared for.
pub(super) struct Visit {
    set_up_for: Option<ObjectId>,
    /// The tracked files that `setup` changes at that commit, if it has run there.
    rewritten_by_set_up: BTreeSet<RepoPath>,
    /// When the first failing command began.
    failed_at: Option<DiskTime>,
}

impl Checkout {
    pub(crate) fn take_steps(&mut self, steps: &[CleanStep]) -> Result<CleanResult> {
        let mut output = None;
        for step in steps {
            output = self.take_step(step)?;
        }
        Ok(CleanResult {
            output,
            set_up_for: self.visit.as_ref().and_then(|it| it.set_up_for.clone()),
        })
    }

    fn take_step(&mut self, step: &CleanStep) -> Result<Option<CommandOutput>> {
        match step {
            CleanStep::Prepare { commit, freshness } => return self.visit(commit, *freshness),
            CleanStep::Run { command, hidden } => {
                return self.judge(command, hidden.as_deref()).map(Some);
            }
            CleanStep::Keep { commit, freshness } => {
                if let Some(Visit { failed_at, .. }) = self.visit {
                    self.accept(commit, *freshness, failed_at)?;
                }
            }
            CleanStep::Settle { is_accepted } => self.settle(*is_accepted)?,
            CleanStep::ForgetSetUp => self.forget_set_up(),
        }
        Ok(None)
    }

    fn visit(&mut self, commit: &ObjectId, freshness: Freshness) -> Result<Option<CommandOutput>> {
        self.visit = None;
        let failure = self.prepare_with(commit, freshness)?;
        let set_up_for = self.has_set_up(commit)?.then(|| commit.clone());
        let rewritten_by_set_up =
            set_up_for.iter().flat_map(|_| self.rewritten_by_set_up()).cloned().collect();
        self.visit = Some(Visit { set_up_for, rewritten_by_set_up, failed_at: None });
        Ok(failure)
    }

    fn judge(&mut self, command: &str, hidden: Option<&str>) -> Result<CommandOutput> {
        // Only a node that was restarted can be unprepared.
        let unprepared =
            || Error::Node(NodeFault::Trouble("its checkout was not prepared.".into()));
        let mut visit = self.visit.take().ok_or_else(unprepared)?;
        let began = self.now()?;
        let mut output = match hidden {
            Some(real) => self.check_with(real, |it| it.run_hidden(command, real)),
            None => self.check(command),
        }?;
        output.rewritten.clone_from(&visit.rewritten_by_set_up);
        // Asking git takes longer than a check such as `test -s` does.
        if may_write(hidden.unwrap_or(command)) {
            output.rewritten.extend(self.rewritten()?);
        }
        visit.failed_at = visit.failed_at.or((!output.passed()).then_some(began));
        self.visit = Some(visit);
        Ok(output)
    }
}
