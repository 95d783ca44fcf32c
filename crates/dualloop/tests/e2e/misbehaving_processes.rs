//! Workers and checks that misbehave as processes.

use crate::harness::Gate::{Checks, Worker};
use crate::harness::Severity::{Critical, Minor};
use crate::harness::{World, assert_mentions, packet};

const WRITE: &str = "echo a > a.txt";

/// The first worker runs `script`, and the next one behaves.
fn after_a_worker_that(script: &str, settings: &str) -> World {
    let world = World::new();
    world.settings(settings);
    world.plan([packet("a").does([script, WRITE])]);
    world.run("").exits(0);
    assert_eq!(world.sh("cat README a.txt"), "hello\na");
    world
}

#[test]
fn a_worker_that_hangs_stops_itself_or_kills_its_group_spends_an_attempt() {
    for script in ["sleep 600", "kill -STOP $$", "kill -9 0", r#"report '{"status'; sleep 600"#] {
        let world = after_a_worker_that(script, "stall = '2s'");
        assert_eq!(world.packet("a").verdicts().last(), Some(&(Worker, Critical)), "{script}");
    }
}

#[test]
fn a_check_that_hangs_stops_itself_or_kills_its_group_or_shim_fails() {
    for script in ["sleep 600", "kill -STOP $$", "kill -9 0", "sleep 600 & kill -9 $PPID; wait"] {
        let world = World::unconfined();
        world.settings("check_timeout = '2s'");
        let check = format!("test -s a.txt || {{ {script}; }}");
        world.plan([packet("a").check(&check).does(["touch a.txt", WRITE])]);
        world.run("").exits(0);
        assert_eq!(world.packet("a").verdicts(), [(Checks, Critical)], "{script}");
    }
}

#[test]
fn daemons_that_hold_the_pipe_neither_delay_the_run_nor_outlive_it() {
    let world = World::new();
    if !world.link_program("setsid") {
        return;
    }
    let daemon = format!("setsid sh -c 'trap \"\" TERM; sleep 600' & {WRITE}");
    world.plan([packet("a").check(&daemon).does([&daemon])]);
    world.run("").exits(0);
    assert_eq!(world.packet("a").verdicts(), []);
}

#[test]
fn a_flood_of_output_is_cut_and_its_end_reaches_the_correction() {
    let world = World::new();
    let flood = "head -c 1000000000 /dev/zero";
    let check = format!("test -s a.txt || {{ {flood}; echo; echo error: $(echo cause); false; }}");
    world.plan([packet("a").check(&check).does([&format!("{flood}; touch a.txt"), WRITE])]);
    world.run("").exits(0);
    assert_mentions(&world.dispatches("a")[1].packet, &["error: cause"]);
    assert!(world.sh("cat ~/.local/state/dualloop/*/logs/*/*/std*").len() < 8 << 20);
}

#[test]
fn a_worker_that_keeps_killing_its_shim_fails_in_the_end() {
    let world = World::unconfined();
    world.plan([packet("a").does(["sleep 600 & kill -9 $PPID; wait"])]);
    world.run("").exits(1).says(&["killed 3 times"]);
}

#[test]
fn a_slot_that_is_deleted_or_replaced_is_made_again_and_no_link_is_followed() {
    for replacement in ["true", "ln -s $CONTROL/../repo $slot", "touch $slot"] {
        let script = format!("slot=$PWD; cd /; rm -rf $slot; {replacement}");
        let world = after_a_worker_that(&script, "sandbox.mode = 'off'");
        assert_eq!(world.packet("a").verdicts(), [(Worker, Critical)], "{replacement}");
        assert_eq!(world.sh("git status --porcelain"), "");
    }
}

#[test]
fn what_a_worker_makes_unreadable_is_read_all_the_same() {
    let world = World::new();
    if !world.link_program("unshare") {
        return;
    }
    let script = "mkdir d; echo a > d/a.txt; chmod 0 d/a.txt d .git $TMPDIR .";
    world.plan([packet("a").files(["d/a.txt"]).does([script]), packet("b").after("a")]);
    // Root can read everything, unless it drops its capabilities.
    let as_user = if rustix::process::geteuid().is_root() { "unshare --map-user=1" } else { "" };
    world.sh(&format!("{as_user} dualloop run ../plan.toml --slots 1"));
    assert_eq!(world.read("d/a.txt"), "a\n");
}

#[test]
fn a_worker_that_writes_its_result_and_never_exits_is_ended_early_and_its_work_used() {
    let script = format!(r#"{WRITE}; report '{{"status": "done"}}'; sleep 6000"#);
    let world = after_a_worker_that(&script, "stall = '1h'");
    assert_eq!(world.packet("a").verdicts(), [(Worker, Minor)]);
    assert_eq!(world.dispatches("a").len(), 1);
}
