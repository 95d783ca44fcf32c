//! Runs a suite on some work, and decides which of its failures are the work's.

use std::collections::BTreeSet;

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{list_some, quoted};

use super::base::Excuse;
use super::failure::Cause;
use super::suite::Check;
use super::{CommandOutput, Failure, Suite};
use crate::checks::workshop::Workshop;
use crate::sys::error::Result;

/// Somewhere that a suite runs, at one commit.
pub(super) trait Bench {
    /// Whether every check has passed with this work before, so that any may be flaky.
    const SECOND_OPINION: bool;

    fn run(&mut self, command: &str) -> Result<CommandOutput>;
    /// Whether `setup` is known to have run on this very tree.
    fn is_set_up(&self) -> Result<bool>;
    /// Removes what the checks have left, and has `setup` run on this very tree. Returns the
    /// judgement if that fails.
    fn start_again(&mut self) -> Result<Option<Judged>>;
    /// The check's excuse, as far as it is known without running anything.
    fn known_excuse(&mut self, suite: &Suite, check: &Check) -> Result<Excuse>;
    /// The excuse for this failure. Finding it may move the clean checkout.
    fn excuse(&mut self, suite: &Suite, check: &Check, failed: &CommandOutput) -> Result<Excuse>;
    /// The tracked files that these commands change without the work.
    fn rewritten_before(&mut self, commands: &[&str]) -> Result<BTreeSet<RepoPath>>;
}

#[derive(Debug, Default)]
pub(crate) struct Judged {
    pub(crate) checks: Vec<CheckRecord>,
    pub(crate) failures: Vec<Failure>,
    /// The runs that passed, or failed only as they do without the work.
    pub(super) sound: Vec<CommandOutput>,
}

impl Judged {
    /// Work whose `setup` fails has failed every check.
    pub(super) fn not_set_up(ran: CommandOutput) -> Self {
        let record = CheckRecord { command: ran.command.clone(), verdict: Verdict::Failed };
        Self { checks: vec![record], failures: vec![Failure::of(ran)], sound: Vec::new() }
    }
}

impl Excuse {
    fn covers(&self, ran: &CommandOutput) -> bool {
        match self {
            Self::None => false,
            Self::Tests(before) => ran.newly_failing(before).is_none(),
            Self::Whole(_) => true,
        }
    }
}

impl Suite {
    pub(super) fn judge<B: Bench>(&self, bench: &mut B, workshop: &Workshop) -> Result<Judged> {
        let firsts = self.commands().map(|c| bench.run(c)).collect::<Result<Vec<_>>>()?;
        let was_set_up = bench.is_set_up()?;
        let mut again = BTreeSet::new();
        for (check, first) in self.checks.iter().zip(&firsts).filter(|(_, ran)| !ran.passed()) {
            let may_pass = check.of_project || B::SECOND_OPINION || !was_set_up;
            if may_pass && !bench.known_excuse(self, check)?.covers(first) {
                again.extend(self.leading_to(&check.command));
            }
        }
        if !again.is_empty()
            && let Some(not_set_up) = bench.start_again()?
        {
            return Ok(not_set_up);
        }
        let second = |command| again.contains(command).then(|| bench.run(command)).transpose();
        let seconds = self.commands().map(second).collect::<Result<Vec<_>>>()?;

        let mut judged = Judged::default();
        let mut rewritten = BTreeSet::new();
        for ((check, first), second) in self.checks.iter().zip(firsts).zip(seconds) {
            let outcome = match second {
                _ if first.passed() => Ok((Verdict::Passed, first)),
                Some(second) if second.passed() => {
                    workshop.notice(flaky(&check.command, was_set_up));
                    Ok((Verdict::Flaky, second))
                }
                second => self.blame(bench, check, first, second)?,
            };
            let outcome = match outcome {
                Ok((verdict, ran)) if verdict != Verdict::Broken => {
                    self.on_its_own_tree(bench, ran, &mut rewritten)?.map(|ran| (verdict, ran))
                }
                other => other,
            };
            let verdict = outcome.as_ref().map_or(Verdict::Failed, |(verdict, _)| *verdict);
            judged.checks.push(CheckRecord { command: check.command.clone(), verdict });
            match outcome {
                Ok((Verdict::Broken, _)) => {}
                Ok((_, ran)) => judged.sound.push(ran),
                Err(failure) => judged.failures.push(failure),
            }
        }
        Ok(judged)
    }

    /// A red suite is judged test by test, and a flaky test in it by its better run.
    fn blame(
        &self,
        bench: &mut impl Bench,
        check: &Check,
        first: CommandOutput,
        second: Option<CommandOutput>,
    ) -> Result<Result<(Verdict, CommandOutput), Failure>> {
        let excuse = bench.excuse(self, check, second.as_ref().unwrap_or(&first))?;
        let ran = second.filter(|_| !excuse.covers(&first)).unwrap_or(first);
        Ok(match excuse {
            Excuse::None => Err(Failure::of(ran)),
            Excuse::Whole(verdict) => Ok((verdict, ran)),
            Excuse::Tests(before) => match ran.newly_failing(&before) {
                Some(news) => Err(Failure { ran, cause: Cause::FailsMore(news) }),
                None => Ok((Verdict::AlreadyFailing, ran)),
            },
        })
    }

    /// A check that changes tracked files which it leaves alone on the base has tested another
    /// tree. `seen` holds those that earlier checks changed.
    fn on_its_own_tree(
        &self,
        bench: &mut impl Bench,
        ran: CommandOutput,
        seen: &mut BTreeSet<RepoPath>,
    ) -> Result<Result<CommandOutput, Failure>> {
        let mut paths: Vec<_> = ran.rewritten.difference(seen).cloned().collect();
        if !paths.is_empty() {
            seen.extend(paths.iter().cloned());
            let before = bench.rewritten_before(&self.leading_to(&ran.command))?;
            paths.retain(|path| !before.contains(path));
        }
        Ok(if paths.is_empty() {
            Ok(ran)
        } else {
            Err(Failure { ran, cause: Cause::Rewrites(paths) })
        })
    }
}

pub(super) fn flaky(command: &str, was_set_up: bool) -> String {
    match was_set_up {
        true => format!("{} is flaky: it failed, then passed on the same files.", quoted(command)),
        false => format!(
            "{} failed, then passed once `setup` had run again. It needs that, or it is flaky.",
            quoted(command)
        ),
    }
}

/// Names the tests that the work is not held to.
pub(super) fn already_failing(ran: &CommandOutput) -> String {
    let faults = ran.tests().map(|tests| tests.faults()).unwrap_or_default();
    format!(
        "{} already fails without this run's work. Only these may go on failing: {}. To have them \
         fixed, list the check in a packet, or pass `--fix-base`.",
        quoted(&ran.command),
        list_some(faults.iter().map(|name| quoted(name)), 20)
    )
}
