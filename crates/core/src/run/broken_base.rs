//! What a run does while a project check is broken on its base.
//!
//! Such a check says nothing about any work. A packet that lists it goes first, with those that it
//! comes `after`. The others wait, and nothing is merged, until it has passed.

use super::event::{Event, Halt};
use super::state::{PacketProgress, Phase, State};
use crate::base::check::BrokenCheck;

impl State {
    /// The checks that are broken on the base, and that no packet on the run's branch has fixed.
    fn broken_checks(&self) -> impl Iterator<Item = &BrokenCheck> {
        self.session.broken.iter().filter(|check| !self.has_landed_with(&check.command))
    }

    fn has_landed_with(&self, command: &str) -> bool {
        self.branch.landed.iter().any(|landing| lists(&self.worklist[landing.packet], command))
    }

    pub(crate) fn is_base_broken(&self) -> bool {
        self.broken_checks().next().is_some()
    }

    /// Whether the session stopped for a broken check, and `--fix-base` could get it further.
    pub fn could_fix_base(&self) -> bool {
        matches!(self.session.halt, Some(Halt::BrokenBase(_)))
            && !self.session.flags.fix_base
            && !self.session.policy.project_checks.is_empty()
            && self.worklist.has_open()
    }

    /// The packet that is to fix this check: the first that lists it and can start, or else the
    /// first that may yet.
    pub fn fixer_of(&self, command: &str) -> Option<&PacketProgress> {
        let is_due =
            |p: &PacketProgress| p.is_wanted() && (p.phase.is_open() || p.phase.is_given_up());
        let listing = self.worklist.in_plan_order().filter(|p| is_due(p) && lists(p, command));
        listing.min_by_key(|p| (p.phase.is_given_up(), self.comes_after_open_work(p)))
    }

    fn fixers(&self) -> impl Iterator<Item = &PacketProgress> {
        self.broken_checks().filter_map(|check| self.fixer_of(&check.command))
    }

    fn comes_after_open_work(&self, progress: &PacketProgress) -> bool {
        self.worklist.after(progress.number).any(|other| other.phase.is_open())
    }

    /// Returns the packet that has to fix the base before this one may go on.
    pub(crate) fn awaited_fixer(&self, progress: &PacketProgress) -> Option<&PacketProgress> {
        let fixers: Vec<_> = self.fixers().collect();
        fixers.first().copied().filter(|_| !self.is_needed_by(&fixers, progress))
    }

    fn is_needed_by(&self, fixers: &[&PacketProgress], progress: &PacketProgress) -> bool {
        progress.query.is_some()
            || fixers.iter().any(|fixer| self.worklist.builds_on(fixer.number, progress.number))
    }

    /// The pending packets that may start while the base is broken, whatever the plan's order.
    pub(crate) fn ready_to_fix(&self) -> impl Iterator<Item = &PacketProgress> {
        let (worklist, fixers) = (&self.worklist, Vec::from_iter(self.fixers()));
        worklist.all().iter().filter(move |progress| {
            progress.phase.is_pending()
                && self.is_needed_by(&fixers, progress)
                && worklist.after(progress.number).all(|other| other.phase.is_landed())
                && worklist.holder(progress.number).is_none()
        })
    }
}

fn lists(progress: &PacketProgress, command: &str) -> bool {
    progress.packet.checks.iter().any(|check| check == command)
}

/// The next decision that the baseline calls for.
pub(crate) fn next(state: &State) -> Option<Event> {
    if state.session.is_cut_short() {
        return None;
    }
    assign(state).or_else(|| halt(state)).or_else(|| shelve(state))
}

/// Under `--fix-base`, assigns the failing checks that no packet lists to the first packet that can
/// start.
fn assign(state: &State) -> Option<Event> {
    let baseline = state.session.baseline.as_ref().filter(|_| state.session.flags.fix_base)?;
    let failing = baseline.checks.iter().filter(|check| !check.verdict.passed());
    let is_unlisted =
        |command: &&String| !state.has_landed_with(command) && state.fixer_of(command).is_none();
    let checks: Vec<_> = failing.map(|check| &check.command).filter(is_unlisted).cloned().collect();
    // Once that packet is merged, the baseline is about an older commit.
    if checks.is_empty() || baseline.commit != state.branch.base {
        return None;
    }
    let can_begin =
        |p: &&PacketProgress| !p.retired && p.phase.is_open() && !state.comes_after_open_work(p);
    Some(Event::Assigned { packet: state.worklist.in_plan_order().find(can_begin)?.number, checks })
}

/// Halts the session if no packet is going to fix a broken check.
fn halt(state: &State) -> Option<Event> {
    let is_unlisted = |check: &&BrokenCheck| state.fixer_of(&check.command).is_none();
    let unlisted: Vec<_> = state.broken_checks().filter(is_unlisted).collect();
    (!unlisted.is_empty())
        .then(|| Event::Halted { cause: Halt::BrokenBase(BrokenCheck::explain(unlisted)) })
}

/// Shelves work that an earlier session finished, so that it frees its slot while it waits for the
/// fix.
fn shelve(state: &State) -> Option<Event> {
    let must_wait = |progress: &&PacketProgress| {
        progress.phase == Phase::Integrating && state.awaited_fixer(progress).is_some()
    };
    let early = state.worklist.active().find(must_wait)?;
    Some(Event::Shelved { packets: vec![early.number] })
}
