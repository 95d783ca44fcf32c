//! Kills the supervisor at each fail point, in a run that exercises many paths.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::{CONTINUE, Cost, assert_recovered, in_parallel};
use crate::harness::{World, packet};

const TWO_SIDED: &str =
    "opening commit inspect work verify baseline stack check rebuild recheck clear merge";
const INSIDE: &str =
    "worker-started snapshot-made branch-published fast-forwarded request-journalled closing";

const NO_CLASH: &str = "! grep -qs 80 x.txt || ! grep -qs 80 y.txt";
const NO_HARM: &str = "! grep -qs harm culprit.txt || { echo harm-$(echo found); false; }";
/// Holds the queue until `x` and `y` both wait in it, so that they make one batch.
const HOLD: &str = r#"[ $DUALLOOP_SLOT = 0 ] && [ -e first.txt ] || exit 0
    announce holding; cd $CONTROL/../repo
    until [ -e $CONTROL/events/held ] || [ $(dualloop status --json | grep -c '"integrating"') = 3 ]
    do sleep 0.02; done; announce held"#;
const COST: Cost = Cost { attempts: 7, workers: 8 };

/// A plan with a failed batch, a correction, an eviction, a question and a sweep. What a worker
/// does depends on what it finds and is told, and not on how often it was killed.
fn world_with_many_paths() -> World {
    let world = World::new();
    let rival = |id, other| {
        let port = format!("$(grep -qs 80 {other}.txt && echo 81 || echo 80)");
        packet(id).check(NO_CLASH).does([&format!("await holding; echo {port} > {id}.txt")])
    };
    let culprit = r#"if ! grep -q Proceed $DUALLOOP_PACKET && ! [ -s culprit.txt ]
        then report '{"status": "blocked"}'
        elif grep -q harm-found $DUALLOOP_PACKET; then echo mild > culprit.txt
        else echo harm > culprit.txt; fi"#;
    world.settings("slots = 3");
    world.plan([
        packet("first").with("checks", vec![HOLD, NO_HARM]).does(["echo first > first.txt"]),
        rival("x", "y"),
        rival("y", "x"),
        packet("culprit").after("first").does([culprit]),
        packet("sweep").with("sweep", true).does(["cat culprit.txt > sweep.txt"]),
    ]);
    world
}

/// Acts as the user until the run is done. Each supervisor dies one hit of `point` later than the
/// one before, so the kills move through the run. Returns the number of kills.
fn run_to_end(world: &World, point: &str, everything: bool) -> u32 {
    let mut kills = 0;
    loop {
        let session = world.spawn(&format!(
            "export DUALLOOP_FAILPOINT={point}:{} DUALLOOP_FAILPOINT_TRACE=$CONTROL/trace\n{CONTINUE}",
            kills + 1
        ));
        let ended = session.wait();
        match ended.code() {
            None if everything => world.power_cut(),
            None => {}
            Some(3) => {
                world.commit("echo mine > mine.txt; dualloop answer culprit Proceed");
                continue;
            }
            Some(_) => {
                ended.exits(0);
                break;
            }
        }
        kills += 1;
    }
    let checks = format!("{NO_CLASH}\ngrep mild culprit.txt\ngrep mild sweep.txt\ncat mine.txt");
    assert_recovered(world, &checks, &COST, !everything);
    kills
}

#[test]
fn a_kill_at_any_fail_point_costs_nothing() {
    let world = world_with_many_paths();
    run_to_end(&world, "nowhere", false);
    for event in ["batch_failed", "shelved", "following", "requested"] {
        world.sh(&format!("grep -qa {event} .git/dualloop/journal.db*"));
    }
    let trace = world.read("../control/trace");
    let passed: BTreeSet<_> = trace.lines().map(str::to_owned).collect();
    let sides = TWO_SIDED.split(' ').flat_map(|k| [format!("before-{k}"), format!("after-{k}")]);
    assert_eq!(passed, sides.chain(INSIDE.split(' ').map(str::to_owned)).collect());

    let cases = Mutex::new(passed.iter().flat_map(|point| [(point, false), (point, true)]));
    let next = || cases.lock().unwrap().next();
    in_parallel(|| {
        while let Some((point, everything)) = next() {
            let world = world_with_many_paths();
            world.write("../case", format!("{point}, everything: {everything}\n"));
            assert!(run_to_end(&world, point, everything) > 0, "{point} was never reached");
        }
    });
}

#[test]
fn resume_says_what_to_do_after_a_kill_that_came_before_the_run_began() {
    let world = World::new();
    let killed_early = || {
        let run = world.spawn("DUALLOOP_FAILPOINT=before-opening:1 exec dualloop run ../plan.toml");
        assert_eq!(run.wait().code(), None);
    };
    world.plan([packet("a")]);
    killed_early();
    world.dualloop("resume").exits(2).says(&["no run to resume", "dualloop run"]);

    world.run("").exits(0);
    world.plan([packet("b")]);
    killed_early();
    world.dualloop("resume").exits(0).says(&["complete already", "give that command again"]);
}

#[test]
fn a_refused_merge_is_tried_once() {
    let world = World::unconfined();
    world.plan([packet("a").does(["echo a > a.txt; echo mine > $CONTROL/../repo/a.txt"])]);
    let run = world.spawn("DUALLOOP_FAILPOINT_TRACE=../trace exec dualloop run ../plan.toml");
    run.wait().exits(3);
    assert_eq!(world.read("../trace").matches("before-clear").count(), 1);
}
