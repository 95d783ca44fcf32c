//! Checks that fail through no fault of a packet.

use crate::harness::{World, held, packet};

const SERVICE_IS_UP: &str = r#"test ! -e "$CONTROL/events/down""#;

#[test]
fn a_packets_check_that_the_environment_broke_pauses_the_run_and_blames_nobody() {
    let world = World::new();
    world.plan([packet("a").check(SERVICE_IS_UP), held("b").after("a")]);
    world.run_while("announce down").exits(1).says(&["outside the repository"]);
    world.dualloop("resume").exits(2).says(&["outside the repository"]);
    assert!(world.merged().is_empty());

    world.sh(r#"rm "$CONTROL/events/down""#);
    world.dualloop("resume").exits(0);
    assert_eq!(world.merged(), ["a", "b"]);
    assert_eq!((world.packet("a").verdicts(), world.packet("b").verdicts()), (vec![], vec![]));
}

#[test]
fn a_check_that_flakes_at_each_stage_costs_nothing() {
    let world = World::new();
    let every_other =
        r#"rm "$CONTROL/$DUALLOOP_SLOT" || { touch "$CONTROL/$DUALLOOP_SLOT"; false; }"#;
    world.settings(&format!("attempts = 1\n[project]\nchecks = '{every_other}'"));
    world.plan([packet("a"), held("b").after("a")]);
    world.run_while("touch x; git add x; git commit -qm Mine").exits(0).says(&["flaky"]);

    assert_eq!(world.merged(), ["a", "b"]);
}

#[test]
fn the_runs_branch_drops_a_packet_at_once_when_it_is_taken_off() {
    let world = World::new();
    // The branch is next checked with `first` and `last` alone, and that check never ends.
    let check = "test -e culprit.txt || test ! -e last.txt || { announce rebuilt; await never; }";
    world.settings(&format!("attempts = 1\nslots = 1\n[project]\nchecks = '{check}'"));
    world.plan([
        packet("first").check("test ! -e culprit.txt"),
        packet("culprit").after("first"),
        packet("last").after("first"),
    ]);
    let run = world.start_run("");
    world.await_event("rebuilt");
    let branch = world.status().branch.unwrap();
    let files =
        world.sh(&format!("git ls-tree --name-only {branch} | grep txt; dualloop stop >&2"));
    drop(run.wait());

    assert_eq!(files, "first.txt");
}
