//! The `checks` gate: runs the suite, and decides which failures are the change's fault.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::path::RepoPath;

use super::{Context, GateResult};
use crate::change::Change;
use crate::check::{Cached, Cause, Check, CommandOutput, Failure, Freshness, Required, Standing};
use crate::clean::{Excuse, flaky_notice, remember_passes};
use crate::requirements::{Purpose, Requirements, Retry};
use crate::runner::{CheckRunner, Place};

/// A check's verdict with the output that it is based on, or the failure to blame on the change.
type Judgement = Result<(Verdict, CommandOutput), Failure>;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let circumstance = match context.place() {
        Place::Slot => context.judge(BTreeMap::new()).map(|()| "")?,
        Place::Clean => context.judge_in_clean_checkout().map(|()| " in a clean checkout")?,
    };
    let report = &mut context.report;
    report.findings.extend(report.failures.iter().map(|it| it.finding(Gate::Checks, circumstance)));
    Ok(())
}

impl<R: CheckRunner> Context<'_, R> {
    fn judge_in_clean_checkout(&mut self) -> GateResult<R> {
        let (Change { base, commit, .. }, Requirements { suite, purpose, .. }) =
            (self.change, self.requirements);
        let cached = self.cached_suite()?;
        // Even with no check to run, `setup` has to be shown to work.
        let must_prepare =
            cached.is_none() || suite.required.is_empty() && suite.has_setup_commands;
        if must_prepare
            && let Some(failure) = self.clean().ensure_prepared(commit, purpose.freshness())?
        {
            self.runner.results_are_in();
            self.runner.await_base()?;
            if self.requirements.retry != Retry::Never {
                self.clean().require_set_up(base)?;
            }
            self.record_set_up_failure(failure);
            return Ok(());
        }
        self.judge(cached.unwrap_or_default())?;
        remember_passes(self.runner, suite, &self.report.checks, commit);
        let is_checked_out = self.clean().prepared_for(commit).is_some();
        if is_checked_out && self.report.failures.is_empty() && *purpose != Purpose::Trial {
            self.clean().keep_build_output()?;
        }
        Ok(())
    }

    /// The cached results of the whole suite on this tree, by command. `None` if any check has to
    /// run again.
    fn cached_suite(&mut self) -> GateResult<R, Option<BTreeMap<String, Cached>>> {
        let (commit, Requirements { suite, purpose, retry, .. }) =
            (&self.change.commit, self.requirements);
        let mut outputs = BTreeMap::new();
        for Required { check, .. } in &suite.required {
            match self.clean().cached(commit, check)? {
                Some(it)
                    if it.freshness >= purpose.freshness()
                        && (it.output.passed()
                            || it.standing == Standing::Confirmed
                            || *retry == Retry::Only) =>
                {
                    outputs.insert(check.command.clone(), it);
                }
                Some(_) | None => return Ok(None),
            }
        }
        Ok(Some(outputs))
    }

    /// Records a failed `setup`. A change that breaks `setup` has failed every check.
    fn record_set_up_failure(&mut self, output: CommandOutput) {
        self.report
            .checks
            .push(CheckRecord { command: output.command.clone(), verdict: Verdict::Failed });
        self.report.failures.push(Failure::of(output));
    }

    /// Runs the checks that are not `cached`, retries failures, and records each verdict.
    fn judge(&mut self, cached: BTreeMap<String, Cached>) -> GateResult<R> {
        let suite = &self.requirements.suite.required;
        let first = |it: &Required| match cached.get(&it.check.command) {
            Some(cached) => Ok(cached.output.clone()),
            None => self.run(&it.check),
        };
        let first_runs = suite.iter().map(first).collect::<Result<Vec<_>, _>>()?;
        self.runner.results_are_in();
        let was_set_up = match cached.values().next() {
            Some(cached) => cached.freshness >= Freshness::Exact,
            None => suite.is_empty() || self.has_set_up()?,
        };
        if !first_runs.iter().all(CommandOutput::passed) {
            self.runner.await_base()?;
        }
        let to_retry = self.commands_to_retry(&first_runs, was_set_up)?;
        if !to_retry.is_empty() && self.requirements.retry == Retry::Never {
            for (Required { check, .. }, output) in suite.iter().zip(first_runs) {
                let judgement = if output.passed() {
                    Ok((Verdict::Passed, output))
                } else {
                    Err(Failure::of(output))
                };
                self.record(check, judgement)?;
            }
            return Ok(());
        }
        if !to_retry.is_empty()
            && let Some(failure) = self.prepare_from_scratch()?
        {
            self.record_set_up_failure(failure);
            return Ok(());
        }
        let second = |it: &Required| {
            to_retry.contains(&it.check.command).then(|| self.run(&it.check)).transpose()
        };
        let second_runs = suite.iter().map(second).collect::<Result<Vec<_>, _>>()?;

        let mut rewritten = BTreeSet::new();
        for ((required, first), second) in suite.iter().zip(first_runs).zip(second_runs) {
            let standing = cached.get(&required.check.command).map(|it| it.standing);
            let judgement = match second {
                _ if standing == Some(Standing::Flaky) => Ok((Verdict::Flaky, first)),
                _ if first.passed() => Ok((Verdict::Passed, first)),
                Some(second) if second.passed() => {
                    self.runner.notice(flaky_notice(&second.command, was_set_up));
                    if self.place() == Place::Clean {
                        let commit = &self.change.commit;
                        self.clean().mark_flaky(commit, &required.check)?;
                    }
                    Ok((Verdict::Flaky, second))
                }
                second => self.compare_with_base(required, first, second)?,
            };
            let judgement = self.fail_if_rewrites(&required.check, judgement, &mut rewritten)?;
            self.record(&required.check, judgement)?;
        }
        Ok(())
    }

    /// The commands to run again: each failure that may be flaky, and its prerequisites.
    fn commands_to_retry(
        &mut self,
        first_runs: &[CommandOutput],
        was_set_up: bool,
    ) -> GateResult<R, BTreeSet<String>> {
        let (base, Requirements { suite, purpose, .. }) = (&self.change.base, self.requirements);
        let mut to_retry = BTreeSet::new();
        for (required, first) in
            suite.required.iter().zip(first_runs).filter(|(_, it)| !it.passed())
        {
            // In a slot, the change's own checks have never passed, so a failure is not flaky.
            let may_pass = required.of_project || self.place() == Place::Clean || !was_set_up;
            if may_pass && !self.clean().cached_excuse(base, required, *purpose)?.covers(first) {
                to_retry
                    .extend(required.check.after.iter().chain([&required.check.command]).cloned());
            }
        }
        Ok(to_retry)
    }

    /// Judges a failed check against its result on the base. A suite that fails there too is
    /// compared test by test, and the better of the two runs counts, in case a test is flaky.
    fn compare_with_base(
        &mut self,
        required: &Required,
        first: CommandOutput,
        second: Option<CommandOutput>,
    ) -> GateResult<R, Judgement> {
        let (base, requirements) = (&self.change.base, self.requirements);
        let excuse =
            self.clean().excuse(base, required, second.as_ref().unwrap_or(&first), requirements)?;
        let output = second.filter(|_| !excuse.covers(&first)).unwrap_or(first);
        Ok(match excuse {
            Excuse::None => Err(Failure::of(output)),
            Excuse::Whole(verdict) => Ok((verdict, output)),
            Excuse::Tests(before) => match output.newly_failing(&before) {
                Some(new_failures) => {
                    Err(Failure { output, cause: Cause::FailsMore(new_failures) })
                }
                None => Ok((Verdict::AlreadyFailing, output)),
            },
        })
    }

    /// Fails a check that changes tracked files which it leaves alone on the base: it has tested
    /// another tree. `seen` holds the files that earlier checks changed.
    fn fail_if_rewrites(
        &mut self,
        check: &Check,
        judgement: Judgement,
        seen: &mut BTreeSet<RepoPath>,
    ) -> GateResult<R, Judgement> {
        let (verdict, output) = match judgement {
            Ok((verdict, output)) if verdict != Verdict::Broken => (verdict, output),
            other => return Ok(other),
        };
        let mut paths: Vec<_> = output.rewritten.difference(seen).cloned().collect();
        if !paths.is_empty() {
            seen.extend(paths.iter().cloned());
            // What `setup` changes on the base is known only once it has run there.
            let freshness = if self.requirements.suite.has_setup_commands {
                Freshness::Exact
            } else {
                Freshness::Any
            };
            let base = &self.change.base;
            let explains =
                |it: &CommandOutput| paths.iter().all(|path| it.rewritten.contains(path));
            let before = match self.clean().recalled(base, check)?.filter(explains) {
                Some(before) => before,
                None => self.clean().result_on_base(base, check, freshness)?,
            };
            paths.retain(|path| !before.rewritten.contains(path));
        }
        Ok(match paths.is_empty() {
            true => Ok((verdict, output)),
            false => Err(Failure { output, cause: Cause::Rewrites(paths) }),
        })
    }

    fn record(&mut self, check: &Check, judgement: Judgement) -> GateResult<R> {
        let verdict = judgement.as_ref().map_or(Verdict::Failed, |(verdict, _)| *verdict);
        self.report.checks.push(CheckRecord { command: check.command.clone(), verdict });
        let output = judgement.as_ref().map_or_else(|it| &it.output, |(_, output)| output);
        self.report.outputs.insert(check.command.clone(), output.excerpt().into());
        match judgement {
            Ok((Verdict::Broken, _)) => {}
            Ok((_, output)) => {
                // This commit will be the base of later changes, which get the same excuse.
                if verdict == Verdict::AlreadyFailing && self.place() == Place::Clean {
                    let commit = &self.change.commit;
                    self.clean().confirm(commit, check, &output)?;
                }
                self.accepted.push(output);
            }
            Err(failure) => self.report.failures.push(failure),
        }
        Ok(())
    }
}
