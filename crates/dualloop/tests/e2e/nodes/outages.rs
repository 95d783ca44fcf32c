//! A node, the server or the supervisor goes away in the middle of an attempt.

use rustix::process::Signal;

use super::nodes_of;
use crate::harness::{World, held, packet};

#[test]
fn a_silent_node_loses_its_attempt_at_no_cost_and_its_late_result_is_ignored() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let north = server.node("north", "");
    let late = "echo late > a.txt; announce working; await moved";
    world.plan([packet("a").does([late, "announce moved; await go; echo moved > a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    north.signal(Signal::STOP);
    let _south = server.node("south", "");
    world.await_event("moved");
    north.signal(Signal::CONT);
    north.signal(Signal::TERM);
    north.wait().exits(0);
    world.announce("go");
    run.wait().exits(0);
    assert_eq!(nodes_of(&world, "a"), ["north", "south"]);
    assert_eq!(world.read("a.txt"), "moved\n");
    let status = world.packet("a");
    assert_eq!((status.attempts, status.verdicts()), (1, vec![]));
}

#[test]
fn one_worker_outlives_its_node_the_server_and_the_supervisor() {
    let world = World::new();
    let Some(mut server) = world.server("") else { return };
    world.settings(&format!("slots = 0\n[remote]\nserver = '{}'", server.url()));
    let node = server.node("north", "");
    world.plan([held("a")]);
    let run = world.start_run("");
    world.await_event("working");
    node.kill();
    let _node = server.node("north", "");
    server.restart();
    run.kill();
    let resumed = world.start("resume");
    world.announce("go");
    resumed.wait().exits(0);
    assert_eq!(nodes_of(&world, "a"), ["north"]);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn stop_keeps_the_files_of_a_nodes_worker_with_or_without_a_supervisor() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([packet("a").does([
        "echo 1 > a.txt; announce first; await never",
        "echo 2 >> a.txt; announce second; await never",
        "echo 3 >> a.txt",
    ])]);
    let run = world.start_run("");
    world.await_event("first");
    world.dualloop("stop").exits(0);
    run.wait().exits(130);
    let resumed = world.start("resume");
    world.await_event("second");
    resumed.kill();
    world.dualloop("stop").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "1\n2\n3\n");
    assert_eq!(world.packet("a").attempts, 1);
}

#[test]
fn stop_reaches_a_node_that_was_away() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let node = server.node("north", "");
    world.plan([held("a")]);
    let run = world.start_run("");
    world.await_event("working");
    node.signal(Signal::STOP);
    world.dualloop("stop").exits(0);
    run.wait().exits(130);
    node.signal(Signal::CONT);
    // It drains, and so ends only if its worker is ended.
    node.signal(Signal::TERM);
    node.wait().exits(0);
    assert!(world.merged().is_empty());
}

#[test]
fn a_check_that_a_killed_supervisor_left_on_a_node_holds_up_no_resume() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    let hangs_once = "mkdir $CONTROL/once && announce checking && await never; test -s a.txt";
    world.plan([packet("a").check(hangs_once)]);
    let run = world.start_run("");
    world.await_event("checking");
    run.kill();
    world.dualloop("resume").exits(0);
    assert_eq!(world.dispatches("a").len(), 1);
}
