//! Runs checks on the base commit, and decides which of a change's failures that excuses.

use dualloop_core::base::check::{BrokenCheck, CheckRecord, Verdict};
use dualloop_core::base::id::ObjectId;
use dualloop_core::text::{list_some, quoted};

use super::{CleanCheckout, remember_passes};
use crate::check::{
    BaseStatus, Cached, Check, CommandOutput, Freshness, Required, Standing, Suite, Unverifiable,
};
use crate::requirements::{Purpose, Requirements};
use crate::runner::CheckRunner;

/// The part of a check's failure that is not the change's fault.
pub(crate) enum Excuse {
    None,
    /// The tests that fail in this run on the base.
    Tests(CommandOutput),
    /// The whole failure. The check gets this verdict.
    Whole(Verdict),
}

impl Excuse {
    pub(crate) fn covers(&self, output: &CommandOutput) -> bool {
        match self {
            Self::None => false,
            Self::Tests(before) => output.newly_failing(before).is_none(),
            Self::Whole(_) => true,
        }
    }
}

/// Runs the required checks and linters on the base. Returns the checks' verdicts, and those that
/// are broken.
pub fn baseline<R: CheckRunner>(
    base: &ObjectId,
    requirements: &Requirements,
    runner: &mut R,
) -> Result<(Vec<CheckRecord>, Vec<BrokenCheck>), R::Error> {
    let suite: Vec<_> = requirements.suite.required.iter().map(|it| it.check.clone()).collect();
    let (mut checks, mut broken) = (Vec::new(), Vec::new());
    for (output, is_retry) in CleanCheckout(runner).run_on_base(base, &suite)? {
        let verdict = match output.base_status() {
            BaseStatus::Green if is_retry => {
                runner.notice(flaky_notice(&output.command, true));
                Verdict::Flaky
            }
            BaseStatus::Green => Verdict::Passed,
            BaseStatus::Red => {
                let advice =
                    "To have them fixed, list the check in a packet, or pass `--fix-base`.";
                runner.notice(format!("{} {advice}", already_failing_notice(&output)));
                Verdict::AlreadyFailing
            }
            BaseStatus::Broken(_) => Verdict::Broken,
        };
        broken.extend(output.as_broken());
        checks.push(CheckRecord { command: output.command, verdict });
    }
    for command in &requirements.lint {
        CleanCheckout(runner).lint_on_base(base, command)?;
    }
    remember_passes(runner, &requirements.suite, &checks, base);
    runner.history().known_broken = broken.iter().map(|check| check.command.clone()).collect();
    Ok((checks, broken))
}

/// Like [`baseline`], but runs nothing if every check is known to pass on the base's files.
pub fn recall_or_run_baseline<R: CheckRunner>(
    base: &ObjectId,
    requirements: &Requirements,
    runner: &mut R,
) -> Result<(Vec<CheckRecord>, Vec<BrokenCheck>), R::Error> {
    match recalled_baseline(base, &requirements.suite, runner)? {
        Some(checks) => Ok((checks, Vec::new())),
        None => baseline(base, requirements, runner),
    }
}

/// The checks' verdicts on the base, if each is known to have passed on its files. It runs nothing.
fn recalled_baseline<R: CheckRunner>(
    base: &ObjectId,
    suite: &Suite,
    runner: &mut R,
) -> Result<Option<Vec<CheckRecord>>, R::Error> {
    let mut passes = Vec::new();
    for Required { check, .. } in &suite.required {
        match CleanCheckout(runner).recalled(base, check)?.filter(CommandOutput::passed) {
            Some(output) => passes.push((runner.key(base, check)?, output)),
            None => return Ok(None),
        }
    }
    let mut checks = Vec::new();
    for (key, output) in passes {
        checks.push(CheckRecord { command: output.command.clone(), verdict: Verdict::Passed });
        let recalled = Cached { output, freshness: Freshness::Warm, standing: Standing::Recalled };
        runner.history().cache.entry(key).or_insert(recalled);
    }
    remember_passes(runner, suite, &checks, base);
    Ok(Some(checks).filter(|checks| !checks.is_empty()))
}

impl<R: CheckRunner> CleanCheckout<'_, R> {
    /// Returns a linter's result on the base, or an error if it gives no verdict there.
    pub(crate) fn lint_on_base(
        &mut self,
        base: &ObjectId,
        command: &str,
    ) -> Result<CommandOutput, R::Error> {
        let check = Check::lint(command);
        let mut output = self.result_on_base(base, &check, Freshness::Any)?;
        if !output.has_verdict() {
            output = self.rerun_on_base(base, &check)?;
        }
        match output.as_broken().filter(|_| !output.has_verdict()) {
            None => Ok(output),
            Some(BrokenCheck { account, transcript, .. }) => {
                Err(Unverifiable::BrokenBase(format!(
                    "A `lint` command gives no verdict, even on the base: {account}. Fix \
                 it in dualloop.toml, or have `setup` install what it needs.\n{transcript}"
                ))
                .into())
            }
        }
    }

    /// Like [`Self::excuse`], but uses only cached results and runs nothing.
    pub(crate) fn cached_excuse(
        &mut self,
        base: &ObjectId,
        required: &Required,
        purpose: Purpose,
    ) -> Result<Excuse, R::Error> {
        let before = self.confirmed_failure(base, &required.check)?.filter(|_| !required.must_pass);
        let excuse = before.and_then(|before| self.excuse_from(before, required, purpose).ok());
        Ok(excuse.unwrap_or(Excuse::None))
    }

    /// Decides how much of this failure the base excuses. Returns an error if the change cannot be
    /// verified.
    pub(crate) fn excuse(
        &mut self,
        base: &ObjectId,
        required: &Required,
        failed: &CommandOutput,
        requirements: &Requirements,
    ) -> Result<Excuse, R::Error> {
        let (check, Requirements { suite, purpose, .. }) = (&required.check, requirements);
        if required.must_pass {
            self.require_same_conditions(suite, required)?;
            if *purpose == Purpose::Alone && !failed.has_verdict() {
                self.require_verdict(base, check)?;
            } else if failed.was_denied() && !required.of_project {
                self.require_no_denial(base, check)?;
            }
            return Ok(Excuse::None);
        }
        if let Some(before) = self.confirmed_failure(base, check)? {
            return Ok(self.excuse_from(before, required, *purpose)?);
        }
        // The check may have begun to fail since it last ran on the base, as when a service is
        // down.
        let had_passed = self.has_passed(base, check)?;
        let before = self.rerun_on_base(base, check)?;
        if had_passed && !before.passed() && required.of_project {
            if !self.passes_on_old_set_up(suite, base, check)? {
                let key = self.0.key(base, check)?;
                self.0.history().cache.remove(&key);
                return Err(Unverifiable::BrokenBase(turned_red_message(&before)).into());
            }
            // Landed work broke the check. The verification before the merge finds which packet.
            self.confirm(base, check, &before)?;
            self.0.history().known_broken.insert(check.command.clone());
        } else if before.base_status() == BaseStatus::Red {
            self.0.notice(already_failing_notice(&before));
        }
        Ok(self.excuse_from(before, required, *purpose)?)
    }

    fn excuse_from(
        &mut self,
        before: CommandOutput,
        required: &Required,
        purpose: Purpose,
    ) -> Result<Excuse, Unverifiable> {
        let Some(broken) = before.as_broken() else {
            return Ok(if before.passed() { Excuse::None } else { Excuse::Tests(before) });
        };
        if !required.of_project {
            // The check belongs to merged work, and the user has since changed what it tests.
            Ok(Excuse::Whole(Verdict::AlreadyFailing))
        } else if purpose == Purpose::Alone {
            Err(Unverifiable::BrokenBase(broken.explain_alone()))
        } else if self.0.history().known_broken.contains(&before.command)
            && purpose != Purpose::Merge
        {
            Ok(Excuse::Whole(Verdict::Broken))
        } else {
            Err(Unverifiable::BrokenBase(BrokenCheck::explain([&broken])))
        }
    }

    /// The check's cached failure at that commit, if it is confirmed to be neither flaky nor caused
    /// by leftover files.
    fn confirmed_failure(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<Option<CommandOutput>, R::Error> {
        let cached = self.cached(commit, check)?;
        Ok(cached
            .filter(|it| it.standing == Standing::Confirmed && !it.output.passed())
            .map(|it| it.output))
    }

    /// Whether the check has passed on those files, even if a `copy` file has changed since.
    fn has_passed(&mut self, commit: &ObjectId, check: &Check) -> Result<bool, R::Error> {
        let key = self.0.key(commit, check)?;
        let history = self.0.history();
        let mut results = history.under_any_conditions(key);
        Ok(results.any(|it| it.freshness >= Freshness::Warm && it.output.passed()))
    }

    /// Returns an error if the check now fails at a commit where it passed, since no change can fix
    /// that.
    fn require_same_conditions(
        &mut self,
        suite: &Suite,
        required: &Required,
    ) -> Result<(), R::Error> {
        let pass = self.0.history().passes.get(&required.check.command).cloned();
        let Some((commit, check)) = pass else { return Ok(()) };
        if !self.0.exists(&commit, "")? {
            return Ok(());
        }
        let output = self.run_with_retry(&commit, &check)?;
        if output.passed() || self.passes_on_old_set_up(suite, &commit, &check)? {
            return Ok(());
        }
        let error =
            if required.of_project { Unverifiable::BrokenBase } else { Unverifiable::TurnedRed };
        Err(error(turned_red_message(&output)).into())
    }

    /// Whether a check that fails at `commit` passes there with the output of `setup` from the
    /// user's branch. If so, that is why it passed before, and the landed work is the cause.
    fn passes_on_old_set_up(
        &mut self,
        suite: &Suite,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<bool, R::Error> {
        let target = self.0.target().filter(|target| suite.has_setup_commands && target != commit);
        let Some(target) = target else { return Ok(false) };
        self.prepare_base(&target, Freshness::Exact)?;
        self.keep_build_output()?;
        Ok(self.prepare_and_run(commit, check, Freshness::Warm)?.passed())
    }

    /// Returns an error if the check gives no verdict on the base either.
    fn require_verdict(&mut self, base: &ObjectId, check: &Check) -> Result<(), R::Error> {
        let before = self.result_on_base(base, check, Freshness::Any)?;
        let broken = before.as_broken().filter(|_| !before.has_verdict());
        broken.map_or(Ok(()), |it| Err(Unverifiable::BrokenBase(it.explain_alone()).into()))
    }

    /// Returns an error if the sandbox stops the check on the base too, since no change can fix
    /// that.
    fn require_no_denial(&mut self, base: &ObjectId, check: &Check) -> Result<(), R::Error> {
        let before = self.result_on_base(base, check, Freshness::Any)?;
        match before.as_broken().filter(|_| before.was_denied()) {
            None => Ok(()),
            Some(BrokenCheck { account, transcript, .. }) => Err(Unverifiable::BrokenBase(format!(
                "A packet's check gives no verdict, with its work or without: {account}. Change \
                 the check or `[sandbox]`, then run `dualloop resume`.\n{transcript}"
            )).into()),
        }
    }

    fn rerun_on_base(&mut self, base: &ObjectId, check: &Check) -> Result<CommandOutput, R::Error> {
        let checks: Vec<_> = check.prerequisites().chain([check.clone()]).collect();
        // There is one result for each check.
        Ok(self.run_on_base(base, &checks)?.swap_remove(checks.len() - 1).0)
    }

    /// Runs the checks on the base. Returns each one's result, and whether it came from a retry.
    ///
    /// A failure on the base excuses changes, so it counts only if it recurs with no build output.
    fn run_on_base(
        &mut self,
        base: &ObjectId,
        checks: &[Check],
    ) -> Result<Vec<(CommandOutput, bool)>, R::Error> {
        let mut run_all = |freshness| -> Result<Vec<CommandOutput>, R::Error> {
            self.prepare_base(base, freshness)?;
            let outputs =
                checks.iter().map(|check| self.run(base, check)).collect::<Result<_, _>>()?;
            self.keep_build_output().map(|()| outputs)
        };
        let first_runs = run_all(Freshness::Exact)?;
        if first_runs.iter().all(CommandOutput::passed) {
            return Ok(first_runs.into_iter().map(|output| (output, false)).collect());
        }
        let second_runs = run_all(Freshness::Cold)?;
        let mut best = Vec::new();
        for ((check, first), second) in checks.iter().zip(first_runs).zip(second_runs) {
            let keeps_first =
                first.passed() || (!second.passed() && first.newly_failing(&second).is_none());
            let output = if keeps_first { first } else { second };
            self.confirm(base, check, &output)?;
            best.push((output, !keeps_first));
        }
        Ok(best)
    }
}

fn turned_red_message(output: &CommandOutput) -> String {
    format!(
        "{} on the same files on which it passed before, so the cause is outside the repository. \
         Fix that or change the check, then run `dualloop resume`.\n{}",
        output.describe(),
        output.transcript()
    )
}

pub(crate) fn flaky_notice(command: &str, was_set_up: bool) -> String {
    match was_set_up {
        true => format!("{} is flaky: it failed, then passed on the same files.", quoted(command)),
        false => format!(
            "{} failed, then passed once `setup` had run again. It needs that, or it is flaky.",
            quoted(command)
        ),
    }
}

/// The notice that names the tests which may go on failing.
fn already_failing_notice(output: &CommandOutput) -> String {
    let faults = output.tests().map(|tests| tests.faults()).unwrap_or_default();
    format!(
        "{} already fails on the base. Only these may go on failing: {}.",
        quoted(&output.command),
        list_some(faults.iter().map(|name| quoted(name)), 20)
    )
}
