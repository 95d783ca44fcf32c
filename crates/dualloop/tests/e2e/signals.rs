//! What a terminal does to a run, and what a killed run leaves to the next command.

use rustix::process::Signal;

use crate::harness::{Packet, World, packet};

const HANG_ONCE: &str = "[ -e $CONTROL/events/here ] || { announce here; await never; }";

fn is_stopped_by(signal: Signal, packet: Packet) {
    let world = World::new();
    world.plan([packet]);
    let run = world.start_run("");
    world.await_event("here");
    run.signal_group(signal);
    run.wait().exits(130);
    world.await_no_process();

    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "a\n");
    assert_eq!((world.packet("a").attempts, world.packet("a").verdicts()), (1, vec![]));
}

#[test]
fn ctrl_c_or_a_closed_terminal_blames_neither_worker_nor_check() {
    for signal in [Signal::INT, Signal::HUP] {
        is_stopped_by(signal, packet("a").does([&format!("echo a > a.txt; {HANG_ONCE}"), "true"]));
        is_stopped_by(signal, packet("a").check(HANG_ONCE));
        is_stopped_by(
            signal,
            packet("a").check(&format!("[ $DUALLOOP_SLOT != 0 ] || {HANG_ONCE}")),
        );
    }
}

#[test]
fn ctrl_c_lets_a_merge_finish() {
    let world = World::new();
    world.commit(
        "echo 'a.txt filter=slow' > .gitattributes
         git config filter.slow.smudge '[ ! -d .git/dualloop ] || { announce here; await go; }; cat'",
    );
    world.plan([packet("a")]);
    let run = world.start_run("");
    world.await_event("here");
    run.signal_group(Signal::INT);
    world.announce("go");
    assert!(matches!(run.wait().code(), Some(0 | 130)));
    assert_eq!(world.merged(), ["a"]);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn under_nohup_a_closed_terminal_changes_nothing() {
    let world = World::new();
    if !world.link_program("nohup") {
        return;
    }
    world.plan([packet("a").does(["announce here; await go; echo a > a.txt"])]);
    let run = world.spawn("exec nohup dualloop run ../plan.toml");
    world.await_event("here");
    run.signal_group(Signal::HUP);
    world.announce("go");
    run.wait().exits(0);
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn another_plan_ends_the_workers_of_a_killed_run_and_keeps_their_files() {
    let world = World::new();
    world.plan([packet("a").does([&format!("echo a > a.txt; {HANG_ONCE}"), "true"])]);
    let run = world.start_run("");
    world.await_event("here");
    run.kill();
    world.plan([packet("b")]);
    world.run("").exits(0);
    world.await_no_process();
    assert_eq!(world.merged(), ["b"]);

    world.dualloop("resume").exits(0);
    assert_eq!(world.merged(), ["b", "a"]);
}

#[test]
fn a_worker_ends_with_its_shim_though_no_supervisor_runs() {
    let world = World::unconfined();
    let worker = "announce here; await go; kill -9 $PPID; exec sleep 600";
    world.plan([packet("a").does([worker, "echo a > a.txt"])]);
    let run = world.start_run("");
    world.await_event("here");
    run.kill();
    world.announce("go");
    world.await_no_process();
    world.dualloop("resume").exits(0);
    assert_eq!(world.packet("a").attempts, 1);
}
