//! Runs the authoritative checks in the clean checkout, where no worker is ever started.

use std::collections::BTreeSet;
use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_gates::check::{CheckHistory, CommandOutput, Freshness};
use dualloop_gates::reports::may_write;

use crate::checkout::{Checkout, DiskTime};
use crate::store::activity::Reporter;
use crate::sys::error::Result;

pub(super) struct Executor {
    pub(super) checkout: Checkout,
    /// The cached results, and what else the gates remember.
    pub(super) history: CheckHistory,
    reporter: Arc<Reporter>,
    /// The tracked files that `setup` changes at the prepared commit, if it has run there.
    rewritten_by_set_up: BTreeSet<RepoPath>,
    /// When the first failing command began, since the checkout was prepared.
    failed_at: Option<DiskTime>,
}

impl Executor {
    pub(super) fn new(checkout: Checkout, reporter: Arc<Reporter>) -> Self {
        Self {
            checkout,
            history: CheckHistory::default(),
            reporter,
            rewritten_by_set_up: BTreeSet::new(),
            failed_at: None,
        }
    }

    /// Prepares the checkout for that commit. Returns the `setup` that failed.
    pub(super) fn prepare(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>> {
        self.failed_at = None;
        let failure = self
            .reporter
            .in_clean_checkout("preparing", || self.checkout.prepare_with(commit, freshness))?;
        self.rewritten_by_set_up = match self.checkout.has_set_up(commit)? {
            true => self.checkout.rewritten_by_set_up().clone(),
            false => BTreeSet::new(),
        };
        Ok(failure)
    }

    /// Runs a check. If it is a hidden one, `command` is only its name.
    pub(super) fn run(&mut self, command: &str, hidden: Option<&String>) -> Result<CommandOutput> {
        let began = self.checkout.now()?;
        let mut output = self.reporter.in_clean_checkout(command, || match hidden {
            Some(real) => self.checkout.check_with(real, |it| it.run_hidden(command, real)),
            None => self.checkout.check(command),
        })?;
        output.rewritten.clone_from(&self.rewritten_by_set_up);
        // Asking git takes longer than a check such as `test -s` does.
        if may_write(hidden.map_or(command, String::as_str)) {
            output.rewritten.extend(self.checkout.rewritten()?);
        }
        self.failed_at = self.failed_at.or((!output.passed()).then_some(began));
        Ok(output)
    }

    pub(super) fn keep_build_output(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<()> {
        self.checkout.accept(commit, freshness, self.failed_at)
    }
}
