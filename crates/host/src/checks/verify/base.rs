//! What the checks do without the work, and what that excuses.

use dualloop_core::base::check::{BrokenCheck, CheckRecord, Verdict};
use dualloop_core::base::id::ObjectId;

use super::clean::Pass;
use super::judge::{already_failing, flaky};
use super::ran::Standing;
use super::suite::Check;
use super::{CleanCheckout, CommandOutput, Suite};
use crate::checkout::Freshness;
use crate::checks::workshop::Workshop;
use crate::sys::error::{Error, Result};

/// How much of a check's failure is not the work's.
pub(super) enum Excuse {
    None,
    /// The tests that fail in this run on the base.
    Tests(CommandOutput),
    /// All of it, and the check gets this verdict.
    Whole(Verdict),
}

impl CleanCheckout {
    /// Runs the project's checks without the run's work. Returns their verdicts, and those that are
    /// broken.
    pub(crate) fn baseline(
        &mut self,
        workshop: &Workshop,
        base: &ObjectId,
    ) -> Result<(Vec<CheckRecord>, Vec<BrokenCheck>)> {
        let suite = Suite::of_project(workshop);
        let commands: Vec<_> = suite.commands().collect();
        let (mut checks, mut broken) = (Vec::new(), Vec::new());
        for (ran, is_second_try) in self.on_base(&commands, base)? {
            let verdict = match ran.standing() {
                Standing::Green if is_second_try => {
                    workshop.notice(flaky(&ran.command, true));
                    Verdict::Flaky
                }
                Standing::Green => Verdict::Passed,
                Standing::Red => {
                    workshop.notice(already_failing(&ran));
                    Verdict::AlreadyFailing
                }
                Standing::Broken(_) => Verdict::Broken,
            };
            broken.extend(ran.as_broken());
            checks.push(CheckRecord { command: ran.command, verdict });
        }
        for command in &workshop.settings.project.lint {
            self.lint_on_base(command, base)?;
        }
        self.note_passes(&suite, &checks, base);
        self.to_be_fixed = broken.iter().map(|check| check.command.clone()).collect();
        Ok((checks, broken))
    }

    /// How a linter ends on the base. One that gives no verdict there could judge no work.
    pub(super) fn lint_on_base(&mut self, command: &str, base: &ObjectId) -> Result<CommandOutput> {
        let ran = self.outcome_at(&[command], base)?;
        let ran = match ran.has_verdict() {
            true => ran,
            false => self.last_on_base(&[command], base)?,
        };
        match ran.as_broken().filter(|_| !ran.has_verdict()) {
            None => Ok(ran),
            Some(BrokenCheck { account, transcript, .. }) => Err(Error::BrokenBase(format!(
                "A `lint` command gives no verdict, even without the run's work: {account}. Fix \
                 it in dualloop.toml, or have `setup` install what it needs.\n{transcript}"
            ))),
        }
    }

    pub(super) fn known_excuse(
        &self,
        suite: &Suite,
        check: &Check,
        base: &ObjectId,
    ) -> Result<Excuse> {
        let before = self.sure_failure(base, &check.command)?.filter(|_| !check.is_listed);
        Ok(before
            .and_then(|before| self.excuse_from(suite, check, before).ok())
            .unwrap_or(Excuse::None))
    }

    /// What the base excuses of this failure. It is an error if nothing can be said of the work.
    pub(super) fn excuse(
        &mut self,
        workshop: &Workshop,
        suite: &Suite,
        check: &Check,
        failed: &CommandOutput,
        base: &ObjectId,
    ) -> Result<Excuse> {
        let commands = suite.leading_to(&check.command);
        if check.is_listed {
            self.require_same_conditions(workshop, check)?;
            if failed.was_denied() && !check.of_project {
                self.require_no_denial(&commands, base)?;
            }
            return Ok(Excuse::None);
        }
        if let Some(before) = self.sure_failure(base, &check.command)? {
            return self.excuse_from(suite, check, before);
        }
        // It may have turned red since it was last seen, as when a service goes down.
        let had_passed = self.has_passed(base, &check.command)?;
        let before = self.last_on_base(&commands, base)?;
        if had_passed && !before.passed() && check.of_project {
            if !self.passes_on_old_set_up(workshop, &commands, base)? {
                self.forget(base, &check.command)?;
                return Err(Error::BrokenBase(turned_red(&before)));
            }
            // A packet that has landed broke it. The check before the merge finds which.
            self.confirm(base, &before)?;
            self.to_be_fixed.insert(check.command.clone());
        } else if before.standing() == Standing::Red {
            workshop.notice(already_failing(&before));
        }
        self.excuse_from(suite, check, before)
    }

    fn excuse_from(&self, suite: &Suite, check: &Check, before: CommandOutput) -> Result<Excuse> {
        let Some(broken) = before.as_broken() else {
            return Ok(if before.passed() { Excuse::None } else { Excuse::Tests(before) });
        };
        if !check.of_project {
            // It is a merged packet's, and the user has changed what it looked for.
            Ok(Excuse::Whole(Verdict::AlreadyFailing))
        } else if self.to_be_fixed.contains(&check.command) && !suite.decides_merge {
            Ok(Excuse::Whole(Verdict::Broken))
        } else {
            Err(Error::BrokenBase(BrokenCheck::explain([&broken])))
        }
    }

    /// A check that has to pass, and now fails even where it passed, is nothing a worker can fix.
    fn require_same_conditions(&mut self, workshop: &Workshop, check: &Check) -> Result<()> {
        let Some(Pass { commit, commands }) = self.passes.get(&check.command).cloned() else {
            return Ok(());
        };
        if !self.repo.has(commit.as_str())? {
            return Ok(());
        }
        let commands: Vec<_> = commands.iter().map(String::as_str).collect();
        let failure = self.last_of_afresh(&commands, &commit)?.filter(|ran| !ran.passed());
        let Some(ran) = failure else { return Ok(()) };
        if self.passes_on_old_set_up(workshop, &commands, &commit)? {
            return Ok(());
        }
        let error = if check.of_project { Error::BrokenBase } else { Error::Environment };
        Err(error(turned_red(&ran)))
    }

    /// Whether a check that fails at that commit passes there with what `setup` made at the run's
    /// base. Then that is how it passed before, and the cause lies in the work.
    fn passes_on_old_set_up(
        &mut self,
        workshop: &Workshop,
        commands: &[&str],
        commit: &ObjectId,
    ) -> Result<bool> {
        let has_set_up = !workshop.settings.project.setup.is_empty();
        let base = workshop.config.base().filter(|base| has_set_up && base != commit);
        let Some(base) = base else { return Ok(false) };
        self.run_all(&[], &base, Freshness::Exact)?.map_err(|ran| ran.as_set_up_error())?;
        self.accept()?;
        let runs = self.run_all(commands, commit, Freshness::Warm)?;
        Ok(runs.is_ok_and(|runs| runs.last().is_some_and(CommandOutput::passed)))
    }

    /// Nor can a worker fix a check that the sandbox stops whatever the code does.
    fn require_no_denial(&mut self, commands: &[&str], base: &ObjectId) -> Result<()> {
        let before = self.outcome_at(commands, base)?;
        match before.as_broken().filter(|_| before.was_denied()) {
            None => Ok(()),
            Some(BrokenCheck { account, transcript, .. }) => Err(Error::BrokenBase(format!(
                "A packet's check gives no verdict, with its work or without: {account}. Change \
                 the check or `[sandbox]`, then run `dualloop resume`.\n{transcript}"
            ))),
        }
    }

    fn last_on_base(&mut self, commands: &[&str], base: &ObjectId) -> Result<CommandOutput> {
        let last = self.on_base(commands, base)?.pop();
        Ok(last.ok_or_else(|| Error::Bug("A check of the base".into()))?.0)
    }

    /// How each command ends on the base now, and whether that took a second try.
    ///
    /// A failure there excuses work, so it counts only if it comes again with no build output.
    fn on_base(
        &mut self,
        commands: &[&str],
        base: &ObjectId,
    ) -> Result<Vec<(CommandOutput, bool)>> {
        let mut run_all = |freshness| -> Result<Vec<CommandOutput>> {
            let runs =
                self.run_all(commands, base, freshness)?.map_err(|ran| ran.as_set_up_error())?;
            self.accept().map(|()| runs)
        };
        let firsts = run_all(Freshness::Exact)?;
        if firsts.iter().all(CommandOutput::passed) {
            return Ok(firsts.into_iter().map(|ran| (ran, false)).collect());
        }
        let seconds = run_all(Freshness::Cold)?;
        let mut better = Vec::new();
        for (first, second) in firsts.into_iter().zip(seconds) {
            let is_first =
                first.passed() || (!second.passed() && first.newly_failing(&second).is_none());
            let ran = if is_first { first } else { second };
            self.confirm(base, &ran)?;
            better.push((ran, !is_first));
        }
        Ok(better)
    }
}

fn turned_red(ran: &CommandOutput) -> String {
    format!(
        "{} on the same files on which it passed before, so the cause is outside the repository. \
         Fix that or change the check, then run `dualloop resume`.\n{}",
        ran.account(),
        ran.transcript()
    )
}
