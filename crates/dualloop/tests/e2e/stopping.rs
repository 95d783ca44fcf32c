//! Stopping a run, and resuming it.

use rustix::process::Signal;

use crate::harness::{Packet, World, packet};

/// A packet whose first worker writes half of the file and hangs. The next one writes the rest.
fn slow() -> Packet {
    packet("a").does(["echo begun > a.txt; announce working; await never", "echo ended >> a.txt"])
}

#[track_caller]
fn assert_resumes_from_its_files(world: &World) {
    assert_eq!(world.status().state.unwrap(), "stopped");
    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "begun\nended\n");
    assert_eq!(world.packet("a").attempts, 1);
}

#[test]
fn stop_spends_no_attempt_and_loses_no_work() {
    let world = World::new();
    world.plan([slow()]);
    let run = world.start_run("");
    world.await_event("working");
    world.dualloop("stop").exits(0);
    run.wait().exits(130);
    assert_resumes_from_its_files(&world);
}

#[test]
fn a_signal_does_what_stop_does() {
    let world = World::new();
    world.plan([slow()]);
    let run = world.start_run("");
    world.await_event("working");
    run.signal(Signal::TERM);
    run.wait().exits(130);
    assert_resumes_from_its_files(&world);
}

#[test]
fn stop_ends_the_workers_of_a_killed_supervisor() {
    let world = World::new();
    world.plan([slow()]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    assert_eq!(world.status().state.unwrap(), "stopped");
    world.dualloop("stop").exits(0);
    assert_resumes_from_its_files(&world);
}

#[test]
fn a_worker_that_outlives_its_supervisor_is_not_paid_for_twice() {
    let world = World::new();
    world.plan([packet("a").does(["announce working; await killed; echo a > a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    world.announce("killed");
    world.dualloop("resume").exits(0);

    assert_eq!(world.merged(), ["a"]);
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn a_second_supervisor_names_the_first_and_leaves_it_alone() {
    let world = World::new();
    world.plan([packet("a").does(["announce working; await refused; echo a > a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    world.run("").exits(2).says(&[&format!("pid {}", run.pid())]);
    assert_eq!(world.status().state.unwrap(), "running");
    world.announce("refused");
    run.wait().exits(0);
}
