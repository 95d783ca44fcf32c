//! Where an attempt's gates run: in its slot, and again here if that slot is a node's.
//!
//! A node's word can cost a packet one correction. It never lets work land, and never fails a packet.

use std::collections::BTreeMap;

use dualloop_core::base::check::GateNote;
use dualloop_core::base::finding::{Finding, Gate};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::{Event, Work, WorkerResult};
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_gates::reports::may_run_tests;

use super::gates::{GatesRan, pass_through};
use super::{CommandOutput, Suite};
use crate::checkout::{Checkout, Stamp};
use crate::checks::workshop::Workshop;
use crate::git::Repo;
use crate::remote::RemoteSlot;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// What the gates need of a slot.
pub(crate) trait Slot {
    /// Fills it with that commit. Returns the `setup` that failed.
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// The same for a second try: without what the first left, and with `setup` run on this tree.
    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>>;
    /// Whether `setup` is known to have run on that commit's very files.
    fn has_set_up(&self, commit: &ObjectId) -> Result<bool>;
    fn run(&mut self, command: &str) -> Result<CommandOutput>;
    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>>;
    /// Of those of the files that exist. A node's slot tells of none.
    fn stamps(&self, _: &[RepoPath]) -> BTreeMap<RepoPath, Stamp> {
        BTreeMap::new()
    }
}

impl Slot for Checkout {
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.prepare(commit)
    }

    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.prepare_again(commit)
    }

    fn has_set_up(&self, commit: &ObjectId) -> Result<bool> {
        self.has_set_up(commit)
    }

    fn run(&mut self, command: &str) -> Result<CommandOutput> {
        self.check(command)
    }

    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>> {
        self.snapshot(base)
    }

    fn stamps(&self, paths: &[RepoPath]) -> BTreeMap<RepoPath, Stamp> {
        self.stamps(paths)
    }
}

pub(crate) fn audit(
    workshop: &Workshop,
    progress: &PacketProgress,
    attempt: &Attempt,
    worker_result: &WorkerResult,
) -> Result<Event> {
    let gates =
        |slot: &mut dyn Slot| pass_through(workshop, progress, attempt, worker_result, slot);
    let verified_work = if attempt.dispatch.node.is_none() {
        gates(&mut *locked(&workshop.slot(attempt.dispatch.slot)))?
    } else {
        let is_cancelled = || workshop.config.cancel_slots.is_cancelled();
        let show = |doing: &str, usage| workshop.show(progress.number, doing, usage);
        let slot = RemoteSlot::new(workshop, &attempt.dispatch, &is_cancelled, &show);
        match slot.and_then(|mut slot| gates(&mut slot)) {
            Ok(first) if settles_it(&first, workshop, progress) => first,
            Ok(_) | Err(Error::Node(_)) if is_cancelled() => return Err(Error::Cancelled),
            Ok(_) | Err(Error::Node(_)) => {
                show("waiting to be checked here", Default::default());
                let spare = workshop.spare_slot();
                let spare = &mut *locked(&spare);
                spare.forget_tenant()?;
                gates(spare)?
            }
            Err(error) => return Err(error),
        }
    };
    let GatesRan { work, findings, checks, mut notes, .. } = verified_work;
    if crate::sandbox::level(workshop.settings.sandbox.mode).is_none() {
        notes.push(GateNote::NoSandbox);
    }
    let repeats = was_rejected_before(&workshop.repo, progress, &work)?;
    Ok(Event::GatesRan { packet: progress.number, work, findings, checks, notes, repeats })
}

/// Whether the gates need not run again here, after they ran with a node's help.
fn settles_it(first: &GatesRan, workshop: &Workshop, progress: &PacketProgress) -> bool {
    let project = &workshop.settings.project;
    let mut objections = first.findings.iter().filter(|finding| finding.rejects()).peekable();
    if objections.peek().is_some() {
        let may_be_hearsay =
            |f: &Finding| matches!(f.gate, Gate::Checks | Gate::Tests | Gate::Rules);
        let can_afford_it = workshop.settings.attempts > 1 && progress.spent().next().is_none();
        return can_afford_it || !objections.all(may_be_hearsay);
    }
    // The clean checkout runs the checks again in any case, but none of the rest. Hooks, and the
    // gates that read the work, never ran on the node.
    let suite = Suite::of_project(workshop).with_visible(&progress.packet);
    project.lint.is_empty()
        && project.fix.is_empty()
        && !first.may_hold_by_products
        && !workshop.follows_a_skill
        && !progress.packet.prove
        && !suite.commands().any(may_run_tests)
}

fn was_rejected_before(repo: &Repo, progress: &PacketProgress, work: &Work) -> Result<bool> {
    let latest = progress.latest().map(|attempt| attempt.number);
    let earlier = progress.spent().filter(|attempt| Some(attempt.number) != latest);
    // Other words may satisfy a `commit-msg` hook.
    let words = |attempt: &Attempt| {
        attempt
            .worker_result
            .as_ref()
            .map(|it| (it.report.subject.clone(), it.report.summary.clone()))
    };
    let said = progress.latest().and_then(words);
    let by_hooks = |attempt: &Attempt| attempt.findings.iter().any(|it| it.gate == Gate::Hooks);
    let earlier = earlier.filter(|attempt| !by_hooks(attempt) || words(attempt) == said);
    for rejected in earlier.filter_map(|attempt| attempt.verified_work.as_ref()) {
        if repo.has(rejected.commit.as_str())?
            && repo.changes(&rejected.commit, &work.commit)?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
