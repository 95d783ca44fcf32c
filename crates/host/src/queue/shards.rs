//! Spreads the checks of a tree that is to be merged over the pool's checkouts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;

use dualloop_core::base::check::{Build, CheckRecord, Verdict, Verified};
use dualloop_core::base::id::{ObjectId, PacketId};
use dualloop_core::base::node::Label;
use dualloop_core::plan::Packet;
use dualloop_gates::check::{Failure, Suite};
use dualloop_gates::reports::may_be_slow;
use dualloop_gates::{Change, Purpose, Requirements, Retry};

use super::QueueContext;
use crate::checks::Runner;
use crate::sys::error::{Doing, Error, Result};

/// The checks that run in one checkout: the project's, and those of some packets.
pub(super) struct Shard {
    pub(super) labels: Vec<Label>,
    pub(super) suite: Suite,
    packets: BTreeSet<PacketId>,
}

impl Shard {
    pub(super) fn holds(&self, packet: &Packet) -> bool {
        self.packets.contains(&packet.id)
    }
}

/// A failed build, with its first failure and the shard that had it.
type Failed<'a> = (Build, &'a Shard, Failure);

/// Divides the checks. Those of `landed` packets must pass, and those of `merged` ones not break.
pub(super) fn split<'a>(
    queue: &QueueContext,
    landed: impl Iterator<Item = &'a Arc<Packet>>,
    merged: &'a [Arc<Packet>],
) -> Vec<Shard> {
    let (project, pool) = (&queue.project.settings.project, &queue.checks.pool);
    // A packet's check may need what the project's checks build, so each shard repeats those.
    let width = if project.checks.iter().any(|check| may_be_slow(check)) {
        1
    } else if project.setup.is_empty() {
        pool.width()
    } else {
        pool.used().max(1)
    };
    let new =
        |labels| Shard { labels, suite: Suite::of_project(project), packets: BTreeSet::new() };
    let first = (queue.checks.labels_for(&[]), 0);
    let mut shards = BTreeMap::from([(first.clone(), new(first.0.clone()))]);
    // Packets that share a check share a shard, so that it runs once.
    let mut lanes = BTreeMap::new();
    for (packet, must_pass) in
        merged.iter().map(|it| (it, false)).chain(landed.map(|it| (it, true)))
    {
        let next = lanes.len() % width;
        let slow = packet.all_checks().find(|check| may_be_slow(check));
        let lane = slow.map_or(0, |check| *lanes.entry(check).or_insert(next));
        let labels = queue.checks.labels_for(&packet.on);
        let shard = shards.entry((labels.clone(), lane)).or_insert_with(|| new(labels));
        let (suite, checks) = (std::mem::take(&mut shard.suite), packet.all_checks());
        shard.suite = if must_pass { suite.requiring(checks) } else { suite.keeping(checks) };
        shard.packets.insert(packet.id.clone());
    }
    shards.entry(first).and_modify(|it| {
        it.suite = std::mem::take(&mut it.suite).ending_with(&project.merge_checks)
    });
    shards.into_values().collect()
}

/// Verifies the change from `base` to `commit` in all shards at once.
pub(super) fn verify<'a>(
    queue: &QueueContext,
    shards: &'a [Shard],
    (base, commit): (&ObjectId, &ObjectId),
    retry: Retry,
    purpose: &str,
) -> Result<Result<Verified, Failed<'a>>> {
    let run = |shard: &Shard| {
        let requirements =
            Requirements { retry, ..Requirements::of_suite(shard.suite.clone(), Purpose::Merge) };
        let runner = &mut Runner::new(queue.checks, purpose).on(&shard.labels);
        dualloop_gates::verify(&Change::new(base, commit), &requirements, runner)
    };
    let bug = || Error::Bug("The last check".into());
    let reports: Vec<_> = thread::scope(|scope| {
        let start = |shard| thread::Builder::new().spawn_scoped(scope, move || run(shard));
        let threads: Vec<_> = shards.iter().map(start).collect();
        let join = |thread: std::io::Result<thread::ScopedJoinHandle<_>>| {
            thread.doing("start", "a thread")?.join().map_err(|_| bug())?
        };
        threads.into_iter().map(join).collect()
    });
    let (mut build, mut seen, mut failed) =
        (Build { commit: commit.clone(), checks: Vec::new() }, BTreeSet::new(), None);
    for (shard, report) in shards.iter().zip(reports) {
        let report: dualloop_gates::Report = report?;
        let is_new =
            |it: &CheckRecord| seen.insert(it.command.clone()) || it.verdict == Verdict::Failed;
        build.checks.extend(report.checks.into_iter().filter(is_new));
        failed = failed.or(report.failures.into_iter().next().map(|failure| (shard, failure)));
    }
    match (Verified::new(shards.iter().flat_map(|shard| shard.suite.commands()), build), failed) {
        (Ok(verified), None) => Ok(Ok(verified)),
        (Err(build), Some((shard, failure))) => Ok(Err((build, shard, failure))),
        _ => Err(bug()),
    }
}
