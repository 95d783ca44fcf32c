//! The processes that `setup` leaves running.

use std::fs;

use crate::harness::{World, eventually, in_each_tier, packet};

/// Starts a service that prints, and that turns each request in `TMPDIR` into an answer.
const START: &str = "mkdir $TMPDIR/db || exit 1; echo $DUALLOOP_SLOT >> $CONTROL/starts
    while echo waiting; do mv $TMPDIR/db/request $TMPDIR/db/answer 2>&-; sleep 0.02; done &
    echo $! >> $CONTROL/pids";
const ASK: &str = "rm -f $TMPDIR/db/answer; touch $TMPDIR/db/request || exit 1
    until test -e $TMPDIR/db/answer; do sleep 0.02; done";

fn serve(world: &World) {
    world.write("ask", ASK);
    world.commit("");
    world.settings(&format!("slots = 1\n[project]\nsetup = '''{START}'''\nchecks = 'sh ask'"));
}

fn starts_in_the_slot(world: &World) -> usize {
    world.read("../control/starts").lines().filter(|slot| *slot == "1").count()
}

fn any_is_running(world: &World) -> bool {
    let state = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok();
    world.read("../control/pids").lines().filter_map(state).any(|stat| !stat.contains(") Z"))
}

#[test]
fn a_service_serves_workers_and_checks_until_the_run_ends_and_starts_again_with_the_next() {
    in_each_tier(|world, _| {
        serve(world);
        let asks = |id| packet(id).does([&format!("sh ask; touch {id}.txt")]);
        world.plan([asks("a"), asks("b").after("a")]);
        world.run("").exits(0);
        assert_eq!((starts_in_the_slot(world), any_is_running(world)), (1, false));

        world.plan([asks("c")]);
        world.run("").exits(0);
        assert_eq!((starts_in_the_slot(world), any_is_running(world)), (2, false));
    });
}

#[test]
fn a_service_that_has_died_is_started_again_and_no_worker_is_blamed() {
    let world = World::unconfined();
    serve(&world);
    let work = "pid=$(sed -n '$p' $CONTROL/pids); shim=$(sed -n 's/^PPid:.//p' /proc/$pid/status)
                kill $pid; until grep -q ') Z' /proc/$shim/stat; do sleep 0.02; done; touch a.txt";
    world.plan([packet("a").does([work]), packet("b").after("a")]);
    world.run("").exits(0);
    assert_eq!((world.packet("a").attempts, starts_in_the_slot(&world)), (1, 2));
}

#[test]
fn services_end_with_a_supervisor_that_is_killed_and_resume_starts_them() {
    let world = World::new();
    serve(&world);
    world.plan([packet("a").does(["announce working; await go; touch a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    eventually("the services to end", || (!any_is_running(&world)).then_some(()));

    world.announce("go");
    world.dualloop("resume").exits(0);
    assert_eq!(world.packet("a").attempts, 1);
}
