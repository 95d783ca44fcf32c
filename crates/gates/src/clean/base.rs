//! What the checks do without the change, and which failures that excuses.

use dualloop_core::base::check::{BrokenCheck, CheckRecord, Verdict};
use dualloop_core::base::id::ObjectId;
use dualloop_core::text::{list_some, quoted};

use super::{Clean, remember_passes};
use crate::check::{BaseStatus, Check, CommandOutput, Freshness, Required, Suite, Unverifiable};
use crate::requirements::{Purpose, Requirements};
use crate::runner::CheckRunner;

/// How much of a check's failure is not the change's fault.
pub(crate) enum Excuse {
    None,
    /// The tests that fail in this run on the base.
    Tests(CommandOutput),
    /// All of it, and the check gets this verdict.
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
    for (output, is_second_try) in Clean(runner).run_on_base(base, &suite)? {
        let verdict = match output.base_status() {
            BaseStatus::Green if is_second_try => {
                runner.notice(flaky(&output.command, true));
                Verdict::Flaky
            }
            BaseStatus::Green => Verdict::Passed,
            BaseStatus::Red => {
                runner.notice(already_failing(&output));
                Verdict::AlreadyFailing
            }
            BaseStatus::Broken(_) => Verdict::Broken,
        };
        broken.extend(output.as_broken());
        checks.push(CheckRecord { command: output.command, verdict });
    }
    for command in &requirements.lint {
        Clean(runner).lint_on_base(base, command)?;
    }
    remember_passes(runner, &requirements.suite, &checks, base);
    runner.memory().to_be_fixed = broken.iter().map(|check| check.command.clone()).collect();
    Ok((checks, broken))
}

impl<R: CheckRunner> Clean<'_, R> {
    /// A linter's result on the base. It is an error if that is no verdict.
    pub(crate) fn lint_on_base(
        &mut self,
        base: &ObjectId,
        command: &str,
    ) -> Result<CommandOutput, R::Error> {
        let check = Check::lint(command);
        let mut output = self.result_on_base(base, &check, Freshness::Rough)?;
        if !output.has_verdict() {
            output = self.rerun_on_base(base, &check)?;
        }
        match output.as_broken().filter(|_| !output.has_verdict()) {
            None => Ok(output),
            Some(BrokenCheck { account, transcript, .. }) => Err(Unverifiable::BrokenBase(format!(
                "A `lint` command gives no verdict, even without the run's work: {account}. Fix \
                 it in dualloop.toml, or have `setup` install what it needs.\n{transcript}"
            )).into()),
        }
    }

    /// The check's excuse, as far as it is known without running anything.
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

    /// What the base excuses of this failure. It is an error if nothing can be said of the change.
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
            if failed.was_denied() && !required.of_project {
                self.require_no_denial(base, check)?;
            }
            return Ok(Excuse::None);
        }
        if let Some(before) = self.confirmed_failure(base, check)? {
            return Ok(self.excuse_from(before, required, *purpose)?);
        }
        // It may have turned red since it was last seen, as when a service goes down.
        let had_passed = self.has_passed(base, check)?;
        let before = self.rerun_on_base(base, check)?;
        if had_passed && !before.passed() && required.of_project {
            if !self.passes_on_old_set_up(suite, base, check)? {
                let key = self.0.key(base, check)?;
                self.0.memory().cache.remove(&key);
                return Err(Unverifiable::BrokenBase(turned_red(&before)).into());
            }
            // Work that has landed broke it. The verification before the merge finds which.
            self.confirm(base, check, &before)?;
            self.0.memory().to_be_fixed.insert(check.command.clone());
        } else if before.base_status() == BaseStatus::Red {
            self.0.notice(already_failing(&before));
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
            // It is a check of merged work, and the user has changed what it looked for.
            Ok(Excuse::Whole(Verdict::AlreadyFailing))
        } else if self.0.memory().to_be_fixed.contains(&before.command) && purpose != Purpose::Merge
        {
            Ok(Excuse::Whole(Verdict::Broken))
        } else {
            Err(Unverifiable::BrokenBase(BrokenCheck::explain([&broken])))
        }
    }

    /// The check's failure at that commit, if neither leftovers nor chance can have caused it.
    fn confirmed_failure(
        &mut self,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<Option<CommandOutput>, R::Error> {
        let cached = self.cached(commit, check)?;
        Ok(cached.filter(|it| it.is_confirmed && !it.output.passed()).map(|it| it.output))
    }

    /// Whether the check has passed on those files, even if a `copy` file has changed since.
    fn has_passed(&mut self, commit: &ObjectId, check: &Check) -> Result<bool, R::Error> {
        let key = self.0.key(commit, check)?;
        let mut results = self.0.memory().under_any_conditions(key);
        Ok(results.any(|it| it.freshness >= Freshness::Warm && it.output.passed()))
    }

    /// Fails if the check now fails even where it passed, since no change can fix that.
    fn require_same_conditions(
        &mut self,
        suite: &Suite,
        required: &Required,
    ) -> Result<(), R::Error> {
        let Some((commit, check)) = self.0.memory().passes.get(&required.check.command).cloned()
        else {
            return Ok(());
        };
        if !self.0.exists(&commit, "")? {
            return Ok(());
        }
        let output = self.run_up_to_twice(&commit, &check)?;
        if output.passed() || self.passes_on_old_set_up(suite, &commit, &check)? {
            return Ok(());
        }
        let error =
            if required.of_project { Unverifiable::BrokenBase } else { Unverifiable::TurnedRed };
        Err(error(turned_red(&output)).into())
    }

    /// Whether a check that fails at that commit passes there with what `setup` made on the user's
    /// branch. If so, that is how it passed before, and the cause lies in the landed work.
    fn passes_on_old_set_up(
        &mut self,
        suite: &Suite,
        commit: &ObjectId,
        check: &Check,
    ) -> Result<bool, R::Error> {
        let target = self.0.target().filter(|target| suite.has_set_up && target != commit);
        let Some(target) = target else { return Ok(false) };
        self.prepare_base(&target, Freshness::Exact)?;
        self.keep_build_output()?;
        Ok(self.run_anew(commit, check, Freshness::Warm)?.passed())
    }

    /// Fails if the sandbox stops the check on the base too, since no change can fix that.
    fn require_no_denial(&mut self, base: &ObjectId, check: &Check) -> Result<(), R::Error> {
        let before = self.result_on_base(base, check, Freshness::Rough)?;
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

    /// Runs the checks on the base. Returns each one's result, and whether it is of a second try.
    ///
    /// A failure there excuses changes, so it counts only if it comes again with no build output.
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
        let firsts = run_all(Freshness::Exact)?;
        if firsts.iter().all(CommandOutput::passed) {
            return Ok(firsts.into_iter().map(|output| (output, false)).collect());
        }
        let seconds = run_all(Freshness::Cold)?;
        let mut better = Vec::new();
        for ((check, first), second) in checks.iter().zip(firsts).zip(seconds) {
            let is_first =
                first.passed() || (!second.passed() && first.newly_failing(&second).is_none());
            let output = if is_first { first } else { second };
            self.confirm(base, check, &output)?;
            better.push((output, !is_first));
        }
        Ok(better)
    }
}

fn turned_red(output: &CommandOutput) -> String {
    format!(
        "{} on the same files on which it passed before, so the cause is outside the repository. \
         Fix that or change the check, then run `dualloop resume`.\n{}",
        output.account(),
        output.transcript()
    )
}

pub(crate) fn flaky(command: &str, was_set_up: bool) -> String {
    match was_set_up {
        true => format!("{} is flaky: it failed, then passed on the same files.", quoted(command)),
        false => format!(
            "{} failed, then passed once `setup` had run again. It needs that, or it is flaky.",
            quoted(command)
        ),
    }
}

/// The notice that names the tests which may go on failing.
fn already_failing(output: &CommandOutput) -> String {
    let faults = output.tests().map(|tests| tests.faults()).unwrap_or_default();
    format!(
        "{} already fails without this run's work. Only these may go on failing: {}. To have them \
         fixed, list the check in a packet, or pass `--fix-base`.",
        quoted(&output.command),
        list_some(faults.iter().map(|name| quoted(name)), 20)
    )
}
