//! The `checks` gate: runs the suite, and decides which failures are the change's fault.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::path::RepoPath;

use super::{Context, Outcome};
use crate::change::Change;
use crate::check::{Cause, Check, CommandOutput, Failure, Freshness, Required};
use crate::clean::{Excuse, flaky, remember_passes};
use crate::requirements::{Purpose, Requirements};
use crate::runner::{CheckRunner, Place};

/// A check's verdict and the result that earned it, or why it counts against the change.
type Judgement = Result<(Verdict, CommandOutput), Failure>;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> Outcome<R> {
    let circumstance = match context.place() {
        Place::Slot => context.judge(BTreeMap::new()).map(|()| "")?,
        Place::Clean => context.judge_in_clean_checkout().map(|()| " in a clean checkout")?,
    };
    let report = &mut context.report;
    report.findings.extend(report.failures.iter().map(|it| it.finding(Gate::Checks, circumstance)));
    Ok(())
}

impl<R: CheckRunner> Context<'_, R> {
    fn judge_in_clean_checkout(&mut self) -> Outcome<R> {
        let (Change { base, commit, .. }, Requirements { suite, purpose, .. }) =
            (self.change, self.requirements);
        let cached = self.cached_suite()?;
        // With no check to run, `setup` is still worth proving.
        let must_prepare = cached.is_none() || suite.required.is_empty() && suite.has_set_up;
        if must_prepare && let Some(failure) = self.clean().go_to(commit, purpose.freshness())? {
            return self.clean().require_set_up(base).map(|()| self.fail_set_up(failure));
        }
        self.judge(cached.unwrap_or_default())?;
        remember_passes(self.runner, suite, &self.report.checks, commit);
        let is_here = self.runner.memory().prepared.as_ref().is_some_and(|it| it.commit == *commit);
        if is_here && self.report.failures.is_empty() && *purpose != Purpose::Trial {
            self.clean().keep_build_output()?;
        }
        Ok(())
    }

    /// The results of the whole suite on this tree, by command, if none has to be repeated.
    fn cached_suite(&mut self) -> Outcome<R, Option<BTreeMap<String, CommandOutput>>> {
        let (commit, Requirements { suite, purpose, .. }) =
            (&self.change.commit, self.requirements);
        let mut outputs = BTreeMap::new();
        for Required { check, .. } in &suite.required {
            match self.clean().cached(commit, check)? {
                Some(it)
                    if it.freshness >= purpose.freshness()
                        && (it.output.passed() || it.is_confirmed) =>
                {
                    outputs.insert(check.command.clone(), it.output);
                }
                Some(_) | None => return Ok(None),
            }
        }
        Ok(Some(outputs))
    }

    /// A change that breaks `setup` has failed every check.
    fn fail_set_up(&mut self, output: CommandOutput) {
        self.report
            .checks
            .push(CheckRecord { command: output.command.clone(), verdict: Verdict::Failed });
        self.report.failures.push(Failure::of(output));
    }

    fn judge(&mut self, mut cached: BTreeMap<String, CommandOutput>) -> Outcome<R> {
        let suite = &self.requirements.suite.required;
        let first = |it: &Required| {
            cached.remove(&it.check.command).map_or_else(|| self.run(&it.check), Ok)
        };
        let firsts = suite.iter().map(first).collect::<Result<Vec<_>, _>>()?;
        let was_set_up = self.has_set_up()?;
        let again = self.worth_a_second_try(&firsts, was_set_up)?;
        if !again.is_empty()
            && let Some(failure) = self.start_again()?
        {
            self.fail_set_up(failure);
            return Ok(());
        }
        let second = |it: &Required| {
            again.contains(&it.check.command).then(|| self.run(&it.check)).transpose()
        };
        let seconds = suite.iter().map(second).collect::<Result<Vec<_>, _>>()?;

        let mut rewritten = BTreeSet::new();
        for ((required, first), second) in suite.iter().zip(firsts).zip(seconds) {
            let judgement = match second {
                _ if first.passed() => Ok((Verdict::Passed, first)),
                Some(second) if second.passed() => {
                    self.runner.notice(flaky(&second.command, was_set_up));
                    Ok((Verdict::Flaky, second))
                }
                second => self.compare_with_base(required, first, second)?,
            };
            let judgement = self.unless_rewritten(&required.check, judgement, &mut rewritten)?;
            self.record(&required.check, judgement)?;
        }
        Ok(())
    }

    /// The commands to run again: each failure that may be flaky, and its prerequisites.
    fn worth_a_second_try(
        &mut self,
        firsts: &[CommandOutput],
        was_set_up: bool,
    ) -> Outcome<R, BTreeSet<String>> {
        let (base, Requirements { suite, purpose, .. }) = (&self.change.base, self.requirements);
        let mut again = BTreeSet::new();
        for (required, first) in suite.required.iter().zip(firsts).filter(|(_, it)| !it.passed()) {
            // In a slot, the change's own checks have never passed, so they are not taken for flaky.
            let may_pass = required.of_project || self.place() == Place::Clean || !was_set_up;
            if may_pass && !self.clean().cached_excuse(base, required, *purpose)?.covers(first) {
                again.extend(required.check.after.iter().chain([&required.check.command]).cloned());
            }
        }
        Ok(again)
    }

    /// A red suite is judged test by test, and a flaky test in it by its better run.
    fn compare_with_base(
        &mut self,
        required: &Required,
        first: CommandOutput,
        second: Option<CommandOutput>,
    ) -> Outcome<R, Judgement> {
        let (base, requirements) = (&self.change.base, self.requirements);
        let excuse =
            self.clean().excuse(base, required, second.as_ref().unwrap_or(&first), requirements)?;
        let output = second.filter(|_| !excuse.covers(&first)).unwrap_or(first);
        Ok(match excuse {
            Excuse::None => Err(Failure::of(output)),
            Excuse::Whole(verdict) => Ok((verdict, output)),
            Excuse::Tests(before) => match output.newly_failing(&before) {
                Some(news) => Err(Failure { output, cause: Cause::FailsMore(news) }),
                None => Ok((Verdict::AlreadyFailing, output)),
            },
        })
    }

    /// Fails a check that changes tracked files which it leaves alone on the base: it has tested
    /// another tree. `seen` holds the files that earlier checks changed.
    fn unless_rewritten(
        &mut self,
        check: &Check,
        judgement: Judgement,
        seen: &mut BTreeSet<RepoPath>,
    ) -> Outcome<R, Judgement> {
        let (verdict, output) = match judgement {
            Ok((verdict, output)) if verdict != Verdict::Broken => (verdict, output),
            other => return Ok(other),
        };
        let mut paths: Vec<_> = output.rewritten.difference(seen).cloned().collect();
        if !paths.is_empty() {
            seen.extend(paths.iter().cloned());
            // What `setup` changes on the base is known only once it has run there.
            let freshness = if self.requirements.suite.has_set_up {
                Freshness::Exact
            } else {
                Freshness::Rough
            };
            let base = &self.change.base;
            let before = self.clean().result_on_base(base, check, freshness)?;
            paths.retain(|path| !before.rewritten.contains(path));
        }
        Ok(match paths.is_empty() {
            true => Ok((verdict, output)),
            false => Err(Failure { output, cause: Cause::Rewrites(paths) }),
        })
    }

    fn record(&mut self, check: &Check, judgement: Judgement) -> Outcome<R> {
        let verdict = judgement.as_ref().map_or(Verdict::Failed, |(verdict, _)| *verdict);
        self.report.checks.push(CheckRecord { command: check.command.clone(), verdict });
        match judgement {
            Ok((Verdict::Broken, _)) => {}
            Ok((_, output)) => {
                // This commit will be the base of later changes, which get the same excuse.
                if verdict == Verdict::AlreadyFailing && self.place() == Place::Clean {
                    let commit = &self.change.commit;
                    self.clean().confirm(commit, check, &output)?;
                }
                self.sound.push(output);
            }
            Err(failure) => self.report.failures.push(failure),
        }
        Ok(())
    }
}
