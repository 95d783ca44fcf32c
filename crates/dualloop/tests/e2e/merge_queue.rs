//! The suite runs once for each packet, side by side, and a bad packet costs the others nothing.

use crate::harness::{Gate, Severity, State, World, eventually, packet};

/// Notes its run, and reports each script in `tests` as a test.
const SUITE: &str = r#"echo >> $CONTROL/runs
[ ! -e $CONTROL/before ] || . $CONTROL/before
echo "TAP version 13"; n=0; failed=0
for test in tests/*.sh; do
    n=$((n + 1))
    if (. ./tests/helpers; . "./$test"); then echo "ok $n - $test"; else echo "not ok $n - $test"; failed=1; fi
done
echo "1..$n"; exit $failed
"#;

fn world_with_suite(keys: &str, project: &str) -> World {
    let world = World::new();
    world.write("suite.sh", SUITE);
    world.commit("mkdir tests; touch tests/helpers; echo '! grep -qs bad *.txt' > tests/good.sh");
    world.settings(&format!("{keys}\n[project]\nchecks = 'sh suite.sh'\n{project}"));
    world
}

/// How often the suite has run since the last call.
fn runs(world: &World) -> usize {
    let runs = world.read("../control/runs").len();
    world.write("../control/runs", "");
    runs
}

#[test]
fn the_suite_runs_once_for_the_base_and_each_packet_and_a_known_base_is_not_run() {
    let world = world_with_suite("slots = 1", "");
    let claims = "echo b > b.txt; report '{\"checks\": [\"sh suite.sh\"]}'";
    world.plan([packet("a"), packet("b").does([claims])]);
    world.run("").exits(0);
    assert_eq!(runs(&world), 3);
    world
        .sh("grep -q 'for workers, .* waiting. 3 runs of commands, 3 of' .dualloop/*/*/summary.md");

    world.plan([packet("c")]);
    world.run("").exits(0);
    assert_eq!(runs(&world), 1);
}

#[test]
fn once_the_settings_have_worked_workers_start_while_the_base_is_checked() {
    let world = world_with_suite("", "");
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.commit("echo mine > mine.txt");
    world.write("../control/before", "await working");
    world.plan([packet("b").does(["announce working; echo b > b.txt"])]);
    world.run("").exits(0);
    assert_eq!(runs(&world), 4);
}

#[test]
fn a_tick_costs_no_run() {
    let world = world_with_suite("", "");
    world.commit("echo '- [ ] Write `a.txt` <!-- id: a -->' > TODO.md");
    let list = dualloop_core::list::List::parse("TODO.md", &world.read("TODO.md"));
    world.script(&list.unwrap().unwrap().value.items[0].id, &["echo a > a.txt"]);
    world.dualloop("run TODO.md").exits(0);
    assert!(world.read("TODO.md").starts_with("- [x]"));
    assert_eq!(runs(&world), 2);
}

#[test]
fn candidates_are_checked_side_by_side_and_one_behind_a_bad_one_is_cancelled_and_loses_nothing() {
    let world = world_with_suite("", "");
    // The run that holds both ends only if it is cancelled.
    let hold = "if grep -qs bad a.txt; then
        if [ -e b.txt ]; then announce both; await never; else announce first; await both; fi; fi";
    world.write("../control/before", hold);
    world.plan([
        packet("a").does(["echo bad > a.txt", "echo a > a.txt"]),
        packet("b").does(["await first; echo b > b.txt"]),
    ]);
    world.run("").exits(0);
    assert_eq!(world.packet("a").verdicts(), [(Gate::Checks, Severity::Critical)]);
    assert_eq!((world.packet("b").attempts, world.merged()), (1, vec!["b".into(), "a".into()]));
}

#[test]
fn with_one_checkout_waiting_packets_are_batched_and_a_failure_is_bisected() {
    let world = world_with_suite("slots = 7\ncheckouts = 1", "");
    world.write("../control/before", "[ ! -e first.txt ] || { announce held; await go; }");
    let follower = |id: &str| packet(id).does([&format!("await held; echo {id} > {id}.txt")]);
    let bad = packet("x").does(["await held; echo bad > x.txt", "echo x > x.txt"]);
    world.plan(["a", "b", "c", "d", "e"].map(follower).into_iter().chain([bad, packet("first")]));
    let run = world.start_run("");
    eventually("all to wait", || {
        world.status().packets.iter().filter(|it| it.state == State::Integrating).nth(6).map(drop)
    });
    world.announce("go");
    run.wait().exits(0);
    assert_eq!(
        world.status().packets.iter().map(|it| it.attempts).collect::<Vec<_>>(),
        [1, 1, 1, 1, 1, 2, 1]
    );
    world.sh("grep -q 'together with 2 other packets' .dualloop/*/*/summary.md");
}

#[test]
fn the_old_tests_run_once_for_packets_that_only_add_tests() {
    let world = world_with_suite("slots = 1", "");
    let adds = |id: &str| {
        let script = format!("echo {id} > {id}.txt; echo 'grep -q {id} {id}.txt' > tests/{id}.sh");
        packet(id).files([&format!("{id}.txt"), &format!("tests/{id}.sh")]).does([&script])
    };
    world.plan(["a", "b", "c"].map(adds));
    world.run("").exits(0);
    assert_eq!(runs(&world), 5);
    world.sh("grep -q 'The old tests pass without' .dualloop/*/*/summary.md");
}

#[test]
fn a_new_test_that_hides_a_broken_old_one_is_found_before_the_merge() {
    let world = world_with_suite("slots = 1\nattempts = 1", "");
    world.commit(
        "echo '[ -e $TMPDIR/masked ] && rm $TMPDIR/masked || ! grep -qs bad *.txt' > tests/good.sh",
    );
    let masks = "echo bad > b.txt; echo 'touch $TMPDIR/masked' > tests/b.sh";
    world.plan([
        packet("a"),
        packet("b").files(["b.txt", "tests/b.sh"]).does([masks]),
        packet("c"),
    ]);
    world.run("").exits(1);
    assert_eq!(world.packet("b").verdicts(), [(Gate::Tests, Severity::Critical)]);
    assert_eq!(world.merged(), ["a", "c"]);
}

#[test]
fn a_merge_check_runs_only_before_the_merge_and_its_failure_is_bisected() {
    let check = "merge_checks = 'echo >> $CONTROL/slow; ! grep -qs wrong *.txt'";
    let world = world_with_suite("slots = 1", check);
    world.plan(["a", "b", "c"].map(packet));
    world.run("").exits(0);
    assert_eq!(world.read("../control/slow"), "\n");

    world.plan([
        packet("d"),
        packet("e").does(["echo wrong > e.txt", "echo e > e.txt"]),
        packet("f"),
    ]);
    world.run("").exits(0);
    assert_eq!(["d", "e", "f"].map(|id| world.packet(id).attempts), [1, 2, 1]);
    assert!(world.packet("e").findings[0].message.contains("only before the merge"));

    world.write("g.txt", "wrong");
    world.dualloop("verify").exits(1);
}

#[test]
fn an_exclusive_check_never_runs_twice_at_once() {
    let world = world_with_suite("", "exclusive = 'sh suite.sh'");
    let alone = "mkdir $CONTROL/lock || announce twice
        [ ! -e a.txt ] || { announce held; await go; }; rm -r $CONTROL/lock";
    world.write("../control/before", alone);
    world.plan([packet("a"), packet("b").does(["await held; echo b > b.txt"])]);
    let run = world.start_run("");
    eventually("a second checkout", || {
        (!world.sh("cat ~/.local/state/dualloop/*/slots/clean-2/b.txt || true").is_empty())
            .then_some(())
    });
    world.announce("go");
    run.wait().exits(0);
    world.sh("test ! -e $CONTROL/events/twice");
}

#[test]
fn checks_that_collide_go_on_one_at_a_time_and_cost_no_attempt() {
    let world = world_with_suite("", "");
    let listens =
        "mkdir $CONTROL/port || { echo 'Address already in use'; announce refused; exit 1; }
        [ ! -e a.txt ] || { announce held; await refused; }; rm -r $CONTROL/port";
    world.write("../control/before", listens);
    world.plan([packet("a"), packet("b").does(["await held; echo b > b.txt"])]);
    world.run("").exits(0).says(&["seems to have collided", "`exclusive`"]);
    assert_eq!(world.packet("b").attempts, 1);
}

#[test]
fn the_log_and_status_say_what_is_running_for_whom_and_for_how_long() {
    let world = world_with_suite("", "");
    world.write("../control/before", "[ ! -e a.txt ] || await go");
    world.plan([packet("a")]);
    let run = world.start_run("");
    run.await_stderr("`sh suite.sh` for a in checkout 1, ");
    world
        .dualloop("status")
        .exits(0)
        .says(&["running `sh suite.sh` for a in checkout 1, ", "so far"]);
    world.announce("go");
    run.wait().exits(0);
}
