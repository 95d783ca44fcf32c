//! `dualloop log`.

use serde_json::json;

use super::ASK;
use crate::harness::{World, assert_mentions, held, packet};

#[test]
fn a_clis_events_read_as_steps() {
    let world = World::new();
    world.stand_in_for("claude");
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/tests/samples/claude-write.jsonl");
    world.plan([packet("a").does([&format!("cat '{recorded}'; echo careful >&2; touch a.txt")])]);
    world.run("--agent claude").exits(0);
    insta::assert_snapshot!(world.sh("dualloop log a"), @r"
    Attempt 1 by claude in slot 1, $0.0008 (200 tokens in, 40 out)
      > Write: /res/tool.json
        Done.
      ! careful
      ended: it said that it was done
    ");
}

#[test]
fn it_follows_a_packet_from_before_its_start_through_its_correction() {
    let world = World::new();
    let scripts = [r"printf 'one\033[2J\n'; await on; touch b.txt", "echo two; echo b > b.txt"];
    world.plan([held("a"), packet("b").after("a").check("test -s b.txt").does(scripts)]);
    let run = world.start_run("");
    world.await_event("working");
    world.dualloop("log b").exits(0).says(&["b is queued: It waits for `a`."]);
    let log = world.start("log b --follow");
    world.announce("go");
    assert_eq!(log.await_line("one"), "    one");
    world.announce("on");

    let printed = log.wait().exits(0).says(&["b is done."]).stdout;
    assert_mentions(&printed, &["CRITICAL (checks) `test -s b.txt`", "Attempt 2", "    two"]);
    run.wait().exits(0);
    let second = world.sh("dualloop log b --attempt 2");
    assert!(second.contains("two") && !second.contains("one\n"), "{second}");
    world.dualloop("log b --attempt 3").exits(2).says(&["has had 2 attempts"]);
    world.dualloop("log c").exits(2).says(&["a, b"]);
}

#[test]
fn following_ends_with_its_reader_and_with_the_supervisor() {
    let world = World::new();
    world.plan([packet("a").does(["while true; do echo more; sleep 0.05; done"])]);
    let run = world.start_run("");
    world.await_state("a", crate::harness::State::Implementing);
    world.sh("dualloop log a --follow | head -n 3");

    let log = world.start("log a --follow");
    log.await_line("more");
    run.kill();
    log.wait().exits(0).says(&["supervisor is gone"]);
    world.dualloop("stop").exits(0);
}

#[test]
fn it_follows_a_packet_that_the_planner_rewrites() {
    let world = World::new();
    world.settings("planner = 'scripted'");
    let rewritten =
        json!({"packets": [{"id": "a", "task": "Write it plainly", "files": ["a.txt"]}]});
    world.script("planner", &[format!("announce planning; await on; report '{rewritten}'")]);
    let script = format!(
        "if [ -e a.txt ]; then echo two; touch a.txt; else echo one; touch a.txt; {ASK}; fi"
    );
    world.plan([packet("a").does([&script])]);
    let run = world.start_run("");
    world.await_event("planning");
    let log = world.start("log a --follow");
    log.await_line("one");
    world.announce("on");

    let followed = log.wait().exits(0).says(&["a is done."]).stdout;
    run.wait().exits(0);
    for printed in [followed, world.sh("dualloop log a")] {
        assert_mentions(&printed, &["    one", "Then the planner rewrote it.", "    two"]);
    }
}

#[test]
fn attempts_from_before_an_edit_of_the_task_are_kept() {
    let world = World::new();
    world.plan([packet("a").does([&format!("echo one; {ASK}")])]);
    world.run("").exits(3);
    world.plan([packet("a").with("task", "Write it plainly").does(["echo two; touch a.txt"])]);
    world.run("").exits(0).says(&["reworded a"]);
    assert_mentions(&world.sh("dualloop log a"), &["    one", "    two"]);
}
