//! What a rejected worker is told, and who tries next.

use crate::harness::{State, World, assert_mentions, packet};

#[test]
fn a_correction_stands_on_its_own_and_comes_to_the_same_files() {
    let world = World::new();
    world.plan([packet("a")
        .with("task", "Count to two")
        .with("evidence", "README:1")
        .check("grep -q two a.txt || { echo found only $(cat a.txt); exit 1; }")
        .does(["echo one > a.txt", "echo two >> a.txt"])]);
    world.run("").exits(0);

    let [task, correction] = &world.dispatches("a")[..] else { panic!("expected two dispatches") };
    assert_eq!(task.folder, correction.folder);
    assert_mentions(
        &correction.packet,
        &["CRITICAL", "found only one", "Count to two", "hello", "NO GIT", "blocked"],
    );
    assert_eq!(world.read("a.txt"), "one\ntwo\n");
}

#[test]
fn the_relevant_line_is_picked_from_a_flood_of_output() {
    let world = World::new();
    world.write("../control/flood", {
        let noise = "compiling a dependency\n".repeat(20_000);
        format!("{noise}error: expected 4, found 5\n{noise}")
    });
    let check = r#"test -s a.txt || { cat "$CONTROL/flood"; exit 1; }"#;
    world.plan([packet("a").check(check).does(["touch a.txt", "echo a > a.txt"])]);
    world.run("").exits(0);

    let correction = &world.dispatches("a")[1].packet;
    assert_mentions(correction, &["error: expected 4, found 5"]);
    assert!(correction.len() < 20_000, "it has {} bytes", correction.len());
}

#[test]
fn each_agent_on_the_ladder_gets_its_attempts() {
    let world = World::new();
    world.settings("agent = ['scripted:small', 'scripted:large']\nattempts = 2");
    world.plan([packet("a").check("false")]);
    world.run("").exits(1);

    let models: Vec<_> = world.dispatches("a").into_iter().map(|d| d.model).collect();
    assert_eq!(models, ["small", "small", "large", "large"]);
    assert_eq!(world.packet("a").attempts, 4);
}

#[test]
fn a_packets_agent_outranks_the_flag_which_outranks_the_settings() {
    let world = World::new();
    world.settings("agent = 'scripted:settings'");
    world.plan([packet("a").with("agent", "scripted:packet"), packet("b")]);
    world.run("--agent scripted:flag").exits(0);

    assert_eq!(["a", "b"].map(|id| world.dispatches(id).remove(0).model), ["packet", "flag"]);
}

#[test]
fn a_failure_skips_all_that_come_after_it_but_frees_its_files() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([
        packet("a").check("false"),
        packet("child").after("a"),
        packet("grandchild").after("child"),
        packet("heir").files(["a.txt"]).does(["echo heir >> a.txt"]),
    ]);
    world.run("").exits(1);

    assert_eq!(world.read("a.txt"), "heir\n");
    for (id, cause) in [("child", "`a`"), ("grandchild", "`child`")] {
        assert_eq!(world.packet(id).state, State::Skipped);
        assert_mentions(world.packet(id).reason(), &[cause]);
        assert!(world.dispatches(id).is_empty());
    }
}

#[test]
fn a_retry_goes_on_from_the_failed_attempts_files() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("a")
        .check("grep -q two a.txt")
        .does(["echo one > a.txt", "echo two >> a.txt"])]);
    world.run("").exits(1);
    world.dualloop("retry a").exits(0);
    world.dualloop("resume").exits(0);

    assert_eq!(world.read("a.txt"), "one\ntwo\n");
}

#[test]
fn a_running_supervisor_takes_up_a_retry_at_once() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([
        packet("a").does(["exit 1", "touch a.txt; announce retried"]),
        packet("b").does(["await retried; touch b.txt"]),
    ]);
    let run = world.start_run("");
    world.await_state("a", State::Failed);
    world.dualloop("retry a").exits(0);
    run.wait().exits(0);
}
