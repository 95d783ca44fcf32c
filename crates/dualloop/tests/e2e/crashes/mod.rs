//! Killing the supervisor, at chosen instants and at random ones, and what must hold afterwards.

#[cfg(debug_assertions)]
mod fail_points;
mod soak;

use std::thread;

use crate::harness::{Gate, World};

/// The command that continues the run. After a very early kill there is nothing to resume.
const CONTINUE: &str = "if dualloop status --json | grep -q '\"run\": \"'
                     then set resume; else set run ../plan.toml; fi
                     exec dualloop $@";

/// What a plan costs when nothing is killed.
struct Cost {
    attempts: u32,
    workers: usize,
}

/// Asserts that every packet landed once, at no extra cost. `workers_were_spared` is true if only
/// the supervisor was ever killed.
#[track_caller]
fn assert_recovered(world: &World, checks: &str, cost: &Cost, workers_were_spared: bool) {
    let packets = world.status().packets;
    let mut ids: Vec<_> = packets.iter().map(|packet| packet.id.clone()).collect();
    let mut merged = world.merged();
    ids.sort();
    merged.sort();
    assert_eq!(merged, ids, "each packet lands once");
    world.sh(checks);
    assert_eq!(world.sh("git status --porcelain"), "");
    world.sh("git fsck --strict --no-dangling");

    assert_eq!(packets.iter().map(|p| p.attempts).sum::<u32>(), cost.attempts, "{packets:#?}");
    let mut findings = packets.iter().flat_map(|packet| &packet.findings);
    assert!(findings.all(|finding| finding.gate != Gate::Worker), "{packets:#?}");
    let finished = world.sh("grep -l code ~/.local/state/dualloop/*/logs/*/*/outcome.json");
    // There may be fewer: a question counts even if its worker is killed just after asking it.
    assert!(finished.lines().count() <= cost.workers, "finished work is paid for once");
    if workers_were_spared {
        assert_eq!(finished.lines().count(), cost.workers, "every worker ran to its end");
        let started: usize = ids.iter().map(|id| world.dispatches(id).len()).sum();
        assert_eq!(started, cost.workers, "running work is paid for once");
    }
}

/// Runs `work` in four threads. A test mostly waits, so a few at once keep two cores busy.
fn in_parallel(work: impl Fn() + Sync) {
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(&work)));
}
