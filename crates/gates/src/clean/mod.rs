//! Runs checks in the clean checkout, and reuses a result only where it can be trusted.

mod base;

use std::collections::BTreeSet;

use dualloop_core::base::check::CheckRecord;
use dualloop_core::base::id::ObjectId;

pub(crate) use self::base::{Excuse, flaky_notice};
pub use self::base::{baseline, recall_or_run_baseline};
use crate::check::{Cached, Check, CommandOutput, Freshness, Prepared, Standing, Suite};
use crate::runner::{CheckRunner, Place};

/// A runner's clean checkout.
pub(crate) struct CleanCheckout<'a, R>(pub(crate) &'a mut R);

/// Records that these checks passed at that commit. If one later fails there too, the cause is
/// known to lie outside the repository.
pub fn remember_passes<'a>(
    runner: &mut impl CheckRunner,
    suite: &Suite,
    checks: impl IntoIterator<Item = &'a CheckRecord>,
    commit: &ObjectId,
) {
    for record in checks.into_iter().filter(|record| record.verdict.passed()) {
        let pass = (commit.clone(), suite.check(&record.command));
        runner.history().passes.insert(record.command.clone(), pass);
    }
}

impl<R: CheckRunner> CleanCheckout<'_, R> {
    pub(crate) fn cached(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<Option<Cached>, R::Error> {
        let key = self.0.key(commit, check)?;
        self.0.await_result(&key)?;
        let cached = self.0.history().cache.get(&key).cloned();
        Ok(cached.filter(|it| it.standing != Standing::Recalled))
    }

    /// What the check did at that commit, in this session or else in an earlier one. It shows which
    /// tests ran, and must neither excuse a failure nor be the ground of a finding.
    pub(crate) fn recalled(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<Option<CommandOutput>, R::Error> {
        let (key, cached) = (self.0.key(commit, check)?, self.cached(commit, check)?);
        Ok(cached.map(|it| it.output).or_else(|| self.0.stored_pass(&key)))
    }

    /// Confirms `output` as the check's cached result at that commit, even if it is a failure.
    pub(crate) fn confirm(
        &mut self,
        commit: &ObjectId,
        check: &Check,
        output: &CommandOutput,
    ) -> Result<(), R::Error> {
        let key = self.0.key(commit, check)?;
        if let Some(cached) = self.0.history().cache.get_mut(&key) {
            (cached.output, cached.standing) = (for_cache(check, output), Standing::Confirmed);
        }
        Ok(())
    }

    pub(crate) fn mark_flaky(&mut self, commit: &ObjectId, check: &Check) -> Result<(), R::Error> {
        let key = self.0.key(commit, check)?;
        self.0.history().cache.entry(key).and_modify(|it| it.standing = Standing::Flaky);
        Ok(())
    }

    /// What the checkout was prepared for, if that is this commit.
    pub(crate) fn prepared_for(&mut self, commit: &ObjectId) -> Option<&mut Prepared> {
        self.0.prepared()?.as_mut().filter(|it| it.commit == *commit)
    }

    /// Prepares the checkout for that commit. Returns the output of `setup` if it failed.
    pub(crate) fn prepare(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>, R::Error> {
        self.0.reserve_for(commit)?;
        self.0.prepared().and_then(Option::take);
        let failure = self.0.prepare(Place::Clean, commit, freshness)?;
        let is_exact = freshness == Freshness::Warm && self.0.has_set_up(Place::Clean, commit)?;
        if let Some(prepared) = self.0.prepared() {
            *prepared = failure.is_none().then(|| Prepared {
                commit: commit.clone(),
                freshness: if is_exact { Freshness::Exact } else { freshness },
                has_run: BTreeSet::new(),
            });
        }
        Ok(failure)
    }

    /// Like [`Self::prepare`], but does nothing if the checkout is ready for that commit.
    pub(crate) fn ensure_prepared(
        &mut self,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>, R::Error> {
        self.0.reserve_for(commit)?;
        match self.prepared_for(commit) {
            Some(prepared) if prepared.freshness >= freshness => Ok(None),
            Some(_) | None => self.prepare(commit, freshness),
        }
    }

    /// Like [`Self::prepare`], but a failing `setup` is an error, since no change is at fault.
    pub(crate) fn prepare_base(
        &mut self,
        base: &ObjectId,
        freshness: Freshness,
    ) -> Result<(), R::Error> {
        self.prepare(base, freshness)?
            .map_or(Ok(()), |failure| Err(failure.as_set_up_error().into()))
    }

    /// Returns an error if `setup` fails on the base too, as when a registry is down.
    pub(crate) fn require_set_up(&mut self, base: &ObjectId) -> Result<(), R::Error> {
        self.0.forget_set_up()?;
        self.prepare_base(base, Freshness::Exact)?;
        self.keep_build_output()
    }

    pub(crate) fn keep_build_output(&mut self) -> Result<(), R::Error> {
        let Some(Some(Prepared { commit, freshness, .. })) = self.0.prepared() else {
            return Ok(());
        };
        let (commit, freshness) = (commit.clone(), *freshness);
        self.0.keep_build_output(&commit, freshness)
    }

    /// Runs the check, unless it has run since the checkout was prepared. An older cached result is
    /// not enough, since a later check may need what this one builds.
    pub(crate) fn run(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<CommandOutput, R::Error> {
        let key = self.0.key(commit, check)?;
        let has_run =
            self.prepared_for(commit).is_some_and(|it| it.has_run.contains(&check.command));
        if let Some(cached) = self.0.history().cache.get(&key).filter(|_| has_run) {
            return Ok(cached.output.clone());
        }
        let output = self.0.run(Place::Clean, &check.command)?;
        let is_green = output.passed() && output.tests().is_none_or(|it| it.faults().is_empty());
        self.0.store_pass(&key, is_green.then(|| output.without_text()).as_ref());
        if let Some(prepared) = self.prepared_for(commit) {
            prepared.has_run.insert(check.command.clone());
            let (output, freshness) = (for_cache(check, &output), prepared.freshness);
            self.0
                .history()
                .cache
                .insert(key, Cached { output, freshness, standing: Standing::Seen });
        }
        Ok(output)
    }

    fn run_with_prerequisites(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<CommandOutput, R::Error> {
        for earlier in check.prerequisites() {
            self.run(commit, &earlier)?;
        }
        self.run(commit, check)
    }

    /// Prepares that commit again and runs the check. If `setup` fails, returns its output instead.
    pub(crate) fn prepare_and_run(
        &mut self,
        commit: &ObjectId,
        check: &Check,
        freshness: Freshness,
    ) -> Result<CommandOutput, R::Error> {
        self.prepare(commit, freshness)?
            .map_or_else(|| self.run_with_prerequisites(commit, check), Ok)
    }

    /// Runs the check, ignoring the cache. A failure is retried once, with no build output.
    fn run_with_retry(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<CommandOutput, R::Error> {
        let first = self.prepare_and_run(commit, check, Freshness::Exact)?;
        if first.passed() {
            Ok(first)
        } else {
            self.prepare_and_run(commit, check, Freshness::Cold)
        }
    }

    /// Returns a result that is reliable enough to blame a change, from the cache or from a new
    /// run.
    pub(crate) fn reliable_result(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<CommandOutput, R::Error> {
        match self.cached(commit, check)? {
            Some(it) if it.freshness >= Freshness::Exact && it.output.passed() => Ok(it.output),
            Some(it) if it.freshness == Freshness::Cold => Ok(it.output),
            Some(_) | None => self.run_with_retry(commit, check),
        }
    }

    /// The check's result at an accepted commit, from the cache if it is fresh enough.
    pub(crate) fn result_on_base(
        &mut self,
        base: &ObjectId,
        check: &Check,
        freshness: Freshness,
    ) -> Result<CommandOutput, R::Error> {
        if let Some(cached) = self.cached(base, check)?.filter(|it| it.freshness >= freshness) {
            return Ok(cached.output);
        }
        if let Some(failure) = self.ensure_prepared(base, freshness)? {
            return Err(failure.as_set_up_error().into());
        }
        let output = self.run_with_prerequisites(base, check)?;
        self.keep_build_output().map(|()| output)
    }
}

/// The copy of an output that is cached. Only a linter's keeps its whole text.
fn for_cache(check: &Check, output: &CommandOutput) -> CommandOutput {
    if check.is_lint { output.clone() } else { output.without_complaints() }
}
