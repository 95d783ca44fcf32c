//! Finds which change in a stack of changes causes a failure.

use dualloop_core::base::finding::{Finding, Gate};
use dualloop_core::base::id::ObjectId;

use crate::change::Change;
use crate::check::{Cause, Check, CommandOutput, Failure, Freshness, Suite};
use crate::clean::CleanCheckout;
use crate::runner::CheckRunner;

/// The finding for a `setup` that fails with a change. Returns an error if it fails on `base` too.
pub fn set_up<R: CheckRunner>(
    failure: CommandOutput,
    base: &ObjectId,
    runner: &mut R,
) -> Result<Finding, R::Error> {
    CleanCheckout(runner).require_set_up(base)?;
    Ok(Failure::of(failure).finding(Gate::Checks, " while setting up"))
}

/// The finding for a change that fails on top of `tip`.
///
/// If it passes `alone`, on its own base, it conflicts with other work. If not, the fault is its
/// own.
pub fn landing<R: CheckRunner>(
    failure: &Failure,
    suite: &Suite,
    alone: &Change,
    tip: &ObjectId,
    passed_in_slot: bool,
    runner: &mut R,
) -> Result<Finding, R::Error> {
    let check = suite.check(&failure.output.command);
    let passes_alone = alone.base != *tip && {
        // It has failed twice already, so one more failure is enough.
        let output =
            CleanCheckout(runner).prepare_and_run(&alone.commit, &check, Freshness::Exact)?;
        is_free_of(failure, &check, &alone.base, &output, runner)?
    };
    Ok(if passes_alone {
        failure.finding(Gate::Integration, " together with the work that has landed meanwhile")
    } else {
        let circumstance = match passed_in_slot {
            true => " in a clean checkout, which has none of the slot's ignored files",
            false => " in a clean checkout",
        };
        failure.finding(Gate::Checks, circumstance)
    })
}

/// Returns the index of the first commit that has the failure, or `None` if `commits` is empty. The
/// commits form a stack on `base`, and the last is known to have the failure.
pub fn bisect<R: CheckRunner>(
    failure: &Failure,
    suite: &Suite,
    base: &ObjectId,
    commits: &[&ObjectId],
    runner: &mut R,
) -> Result<Option<usize>, R::Error> {
    let check = suite.check(&failure.output.command);
    first_bad(commits.len(), |position| {
        let output = CleanCheckout(runner).reliable_result(commits[position], &check)?;
        is_free_of(failure, &check, base, &output, runner)
    })
}

/// Bisects `count` positions, of which the last is known to be bad.
pub fn first_bad<E>(
    count: usize,
    mut is_good: impl FnMut(usize) -> Result<bool, E>,
) -> Result<Option<usize>, E> {
    let Some(mut high) = count.checked_sub(1) else { return Ok(None) };
    let mut low = 0_usize;
    while low < high {
        let middle = low.midpoint(high);
        if is_good(middle)? {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(Some(high))
}

/// Whether the output is free of this failure. It may still fail as `base` does.
fn is_free_of<R: CheckRunner>(
    failure: &Failure,
    check: &Check,
    base: &ObjectId,
    output: &CommandOutput,
    runner: &mut R,
) -> Result<bool, R::Error> {
    Ok(match &failure.cause {
        Cause::Rewrites(paths) => !paths.iter().any(|path| output.rewritten.contains(path)),
        Cause::FailsMore(_) if !output.passed() => {
            output.newly_failing(&CleanCheckout(runner).reliable_result(base, check)?).is_none()
        }
        Cause::FailsMore(_) | Cause::Fails => output.passed(),
    })
}
