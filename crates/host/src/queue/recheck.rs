//! Checks the run's branch as a whole: once before any work, and again with all of it.

use std::sync::Arc;

use dualloop_core::base::check::{Build, Verified};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::ObjectId;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Contents, Event};
use dualloop_core::run::queue::{BranchPosition, QueueEntry, Ticks};
use dualloop_gates::check::Failure;
use dualloop_gates::{
    Purpose, Requirements, Retry, blame, recall_or_run_baseline, remember_passes,
};

use super::shards::{self, Shard};
use super::tick::PendingTick;
use super::{QueueContext, old_tests};
use crate::checks::{Runner, record_working};
use crate::store::project::Project;
use crate::sys::error::{Error, Result};

const PURPOSE: &str = "the merge";

/// Runs the project's checks on the base, unless they are known to pass on its files.
pub(super) fn baseline(queue: &QueueContext, base: &ObjectId) -> Result<Event> {
    let Project { repo, layout, settings } = queue.project;
    // Keep a ref to the base: the user may amend or reset it away while workers build on it.
    repo.keep(&queue.run.refs.candidate(), base, base)?;
    let requirements = Requirements::of_project(settings, Purpose::Merge);
    let runner = &mut Runner::new(queue.checks, "the base");
    let outcome = recall_or_run_baseline(base, &requirements, runner);
    if !matches!(outcome, Err(Error::Cancelled)) {
        record_working(
            layout,
            settings,
            outcome.as_ref().is_ok_and(|(_, broken)| broken.is_empty()),
        );
    }
    let (checks, broken) = outcome?;
    Ok(Event::Baselined { build: Build { commit: base.clone(), checks }, broken })
}

/// The check of all that has landed.
pub(super) struct Recheck<'a> {
    pub(super) queue: &'a QueueContext<'a>,
    pub(super) branch: &'a BranchPosition,
    pub(super) landed: &'a [(QueueEntry, ObjectId)],
    pub(super) merged: &'a [Arc<Packet>],
}

impl Recheck<'_> {
    /// Runs every packet's checks at the tip. If one fails, finds the commit that broke it.
    pub(super) fn run(&self, ticks: Option<&Ticks>) -> Result<Event> {
        let Self { queue, branch, landed, merged } = *self;
        let shards = shards::split(queue, landed.iter().map(|(entry, _)| &entry.packet), merged);
        shards.iter().for_each(|shard| self.recall_passes(shard));
        let (verified, update) = match self.with_tick(&shards, ticks)? {
            Some((verified, update)) => (verified, Some(update)),
            None => {
                let change = (&branch.base, &branch.tip);
                match shards::verify(queue, &shards, change, Retry::Once, PURPOSE)? {
                    Ok(verified) => (verified, None),
                    Err((build, shard, failure)) => return self.blame(build, shard, &failure),
                }
            }
        };
        let edited = branch.edit.as_ref().map_or(0, |edit| edit.packets.len());
        let verified = Event::CandidateVerified { contents: Contents::Branch, verified, update };
        Ok(old_tests::find_culprit(queue, landed, edited)?.unwrap_or(verified))
    }

    /// Recalls where the packets' own checks have passed, which may be in an earlier session.
    fn recall_passes(&self, shard: &Shard) {
        let runner = &mut Runner::new(self.queue.checks, PURPOSE);
        for (entry, _) in self.landed.iter().filter(|(entry, _)| shard.holds(&entry.packet)) {
            if let Some(build) = entry.verified.as_deref().map(Verified::build) {
                let own = build.checks.iter().filter(|c| entry.packet.checks.contains(&c.command));
                remember_passes(runner, &shard.suite, own, &build.commit);
            }
        }
    }

    /// Verifies the tip with the tick on it. If anything fails, the tick is left for later.
    fn with_tick(
        &self,
        shards: &[Shard],
        ticks: Option<&Ticks>,
    ) -> Result<Option<(Verified, Bookkeeping)>> {
        let Self { queue, branch, merged, .. } = *self;
        let tick = ticks.map(|ticks| PendingTick { ticks, merged }.on_top_of(queue, &branch.tip));
        let Some((commit, update)) = tick.transpose()?.flatten() else { return Ok(None) };
        let verified =
            shards::verify(queue, shards, (&branch.base, &commit), Retry::Never, PURPOSE)?;
        let is_green = |it: &Verified| it.build().checks.iter().all(|it| it.verdict.passed());
        Ok(verified.ok().filter(is_green).map(|verified| (verified, update)))
    }

    fn blame(&self, build: Build, shard: &Shard, failure: &Failure) -> Result<Event> {
        let Self { queue, branch, landed, .. } = *self;
        let command = &failure.output.command;
        let no_suspect = || {
            Error::Repository(format!(
                "The run's branch has only your own commits, and {}, so nothing was merged. Fix it \
                 there, and then `dualloop resume`.\n{}",
                failure.output.describe(),
                failure.output.transcript()
            ))
        };
        // A packet's own check need not pass before its commit.
        let owner =
            landed.iter().position(|(entry, _)| entry.packet.all_checks().any(|it| it == command));
        let suspects = &landed[owner.unwrap_or(0)..];
        let commits: Vec<_> = suspects.iter().map(|(_, commit)| commit).collect();
        let runner = &mut Runner::new(queue.checks, "the packet at fault").on(&shard.labels);
        let position = blame::bisect(failure, &shard.suite, &branch.base, &commits, runner)?
            .ok_or_else(no_suspect)?;
        let (culprit, _) = &suspects[position];
        let circumstance = match suspects.first().filter(|_| owner.is_some() && position > 0) {
            Some((other, _)) => {
                format!(", a check of `{}` that passed before this work", other.packet.id)
            }
            None if queue.project.settings.project.merge_checks.contains(command) => {
                ", a check that runs only before the merge".to_owned()
            }
            None => " together with the other work on the branch".to_owned(),
        };
        let findings = vec![failure.finding(Gate::Integration, &circumstance)];
        Ok(Event::Rejected { packet: culprit.number, findings, build: Some(build) })
    }
}
