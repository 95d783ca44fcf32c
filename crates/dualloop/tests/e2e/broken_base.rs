//! Project checks that already fail on the base, and which later failures are then tolerated.

use crate::harness::{Gate, Packet, Severity, World, held, packet};

/// A project whose test `old` fails, and whose test `sound` passes while `code` is good.
fn with_a_failing_test(settings: &str) -> World {
    let world = World::new();
    world.commit(
        "mkdir tests; echo 'test -e fixed' > tests/old; echo 'grep -q good code' > tests/sound
         echo good > code",
    );
    world.settings(&format!("attempts = 1\n{settings}"));
    world
}

fn checked_by(check: &str) -> World {
    with_a_failing_test(&format!("[project]\nchecks = '''{check}'''"))
}

fn writing(script: &str) -> Packet {
    packet("a").files(["code", "fixed"]).does([script])
}

#[test]
fn only_the_tests_that_failed_on_the_base_may_fail_and_they_are_named() {
    let world = checked_by("tap");
    world.plan([writing("echo bad > code"), packet("b")]);
    world.run("").exits(1).says(&["Only these may go on failing: `old`", "`sound` now fails"]);

    assert_eq!(world.merged(), ["b"]);
}

#[test]
fn on_a_red_base_a_report_that_ends_early_or_vanishes_is_a_finding() {
    for (ending, finding) in [("kill -9 $PPID", "no test ran"), ("echo 'Bail out!'", "stopped")] {
        let world = checked_by("tap");
        world.commit("echo '. ./code' > tests/a-first; echo ': good' > code");
        world.plan([writing(&format!("echo \": good; {}\" > code", ending.replace('$', "\\$")))]);
        world.run("").exits(1).says(&[finding]);

        assert!(world.merged().is_empty());
    }
}

#[test]
fn a_failure_that_excuses_nothing_stops_the_run_before_any_worker() {
    for (check, cause) in [
        ("echo No module named $(echo x); false", "No module named x"),
        ("tap > /dev/null", "no test report"),
        ("tap && grep -q good code", "several steps"),
        ("sh all.sh", "`all.sh` has several steps"),
        ("tap --bail", "stops at its first failure"),
        ("no-such-runner", "status 127"),
        ("test -e ../common.mk || echo no ../common.mk; tap", "only beside your checkout"),
        ("echo attempt to write a readonly database; tap", "the sandbox denied"),
        ("tap; echo > $HOME/pid", "the sandbox denied"),
    ] {
        let world = checked_by(check);
        world.commit("printf 'set -e\\ntap\\ngrep -q good code\\n' > all.sh; touch ../common.mk");
        world.plan([packet("a")]);
        world.run("").exits(2).says(&[cause, "--fix-base", "`lint`"]);

        assert!(world.dispatches("a").is_empty(), "{check}");
    }
}

#[test]
fn a_check_that_times_out_on_the_base_excuses_nothing() {
    let world = with_a_failing_test("check_timeout = '100ms'\n[project]\nchecks = 'await never'");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["timed out"]);
}

#[test]
fn the_packet_that_lists_a_broken_check_goes_first() {
    let world = checked_by("test -e fixed");
    let fix = writing("touch fixed").check("test -e fixed");
    world.plan([packet("b").does(["test -e fixed; touch b.txt"]), fix]);
    world.run("").exits(0).says(&["a goes first"]);

    assert_eq!(world.merged(), ["a", "b"]);
}

#[test]
fn nothing_is_merged_while_the_packet_that_lists_it_has_failed() {
    let world = checked_by("test -e fixed");
    let fix = writing("echo more >> code").check("test -e fixed").after("b");
    world.plan([packet("b"), fix, packet("c")]);
    world.run("").exits(1).says(&["waits for `a` to fix the project's checks"]);

    assert!(world.merged().is_empty() && world.dispatches("c").is_empty());
}

#[test]
fn fix_base_holds_the_first_packet_to_the_check() {
    for check in ["test -e fixed", "tap"] {
        let world = checked_by(check);
        world.settings(&format!("[project]\nchecks = '{check}'"));
        world.plan([writing("").does(["echo more >> code", "touch fixed"]), packet("b")]);
        world.run("--fix-base").exits(0).says(&["is also to make"]);

        assert_eq!(world.packet("a").verdicts(), [(Gate::Checks, Severity::Critical)]);
    }
}

#[test]
fn a_check_that_breaks_in_mid_run_keeps_the_work_and_waits_for_the_user() {
    for (cause, cure) in [
        ("announce down", r#"rm "$CONTROL/events/down""#),
        ("touch red; git add red; git commit -qm Red", "git revert --no-edit HEAD"),
    ] {
        let world = checked_by("test ! -e $CONTROL/events/down && test ! -e red");
        world.plan([held("a")]);
        world.run_while(cause).exits(3);
        assert!(world.merged().is_empty());

        world.sh(cure);
        world.dualloop("resume").exits(0);
        assert_eq!((world.dispatches("a").len(), world.packet("a").verdicts()), (1, vec![]));
    }
}

#[test]
fn a_test_that_a_service_turns_red_in_mid_run_is_not_excused() {
    let world = checked_by("tap");
    world.commit("touch fixed; echo 'test ! -e $CONTROL/events/down' >> tests/sound");
    world.plan([held("a")]);
    world.run_while("announce down").exits(3).says(&["outside the repository"]);
}

#[test]
fn a_broken_check_that_is_made_a_lint_is_held_to_new_complaints() {
    let world = with_a_failing_test("[project]\nlint = 'tap && true'");
    world.plan([writing("echo bad > code"), packet("b")]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Gate::Rules, Severity::Moderate)]);
    assert_eq!(world.merged(), ["b"]);
}

#[test]
fn a_new_failure_in_the_middle_of_long_output_is_seen() {
    let world = checked_by("tap");
    let log = "head -c 3000000 /dev/zero | tr '\\0' x; echo";
    world.write("tests/a-log", log);
    world.write("tests/z-log", log);
    world.commit("");
    world.plan([writing("echo bad > code")]);
    world.run("").exits(1).says(&["`sound` now fails"]);
}

#[test]
fn a_check_that_always_exits_with_0_is_held_to_its_report() {
    let world = checked_by("tap | cat");
    world.plan([writing("echo bad > code")]);
    world.run("").exits(1).says(&["reports failing tests: `sound`"]);
}
