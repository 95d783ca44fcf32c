//! `ask`: one read-only call, beside whatever else runs.

use crate::harness::{World, assert_mentions, held};

const ANSWERS: &str =
    r#"echo meddling >> README; report '{"status": "done", "summary": "It greets."}'"#;

#[test]
fn the_answer_goes_to_the_output_and_nothing_else_changes() {
    let world = World::new();
    world.settings("project.setup = 'exit 1'");
    world.script("ask", &[ANSWERS]);
    world.write("../persona.md", "Be terse.");
    world.sh("echo piped | dualloop ask 'What is it?' --packet ../persona.md --input README --input - -o ../out");

    assert_eq!(world.read("../out"), "It greets.\n");
    assert_mentions(
        &world.dispatches("ask")[0].packet,
        &["What is it?", "Be terse.", "hello", "piped"],
    );
    assert_eq!(world.sh("git status --porcelain; git for-each-ref | grep -v main || true"), "");
    assert_eq!(world.status().run, None);
}

#[test]
fn a_long_answer_arrives_whole() {
    let world = World::new();
    world.script("ask", &[r#"report "{\"summary\": \"$(printf %9000s | tr ' ' x)\"}""#]);
    assert_eq!(world.dualloop("ask Why").exits(0).stdout.len(), 9001);
}

#[test]
fn no_answer_leaves_the_output_as_it_was() {
    let world = World::new();
    world.write("../out", "old");
    world.script("ask", &["true", r#"report '{"status": "blocked", "question": "Which one?"}'"#]);
    world.dualloop("ask Why -o ../out").exits(1).says(&["no answer"]);
    world.dualloop("ask Why -o ../out").exits(3).says(&["Which one?"]);
    assert_eq!(world.read("../out"), "old");
}

#[test]
fn a_path_that_cannot_work_is_refused_before_an_agent_is_paid() {
    let world = World::new();
    world.dualloop("ask Why -o nowhere/out").exits(2).says(&["nowhere/out"]);
    world.dualloop("ask Why --input missing").exits(2).says(&["missing"]);
    assert!(world.dispatches("ask").is_empty());
}

#[test]
fn questions_go_on_beside_a_plan_and_each_other_and_stop_ends_them() {
    let world = World::new();
    world.plan([held("a")]);
    world.script("ask", &["announce asked; await never", ANSWERS]);
    let run = world.start_run("");
    let slow = world.start("ask First");
    world.await_event("working");
    world.await_event("asked");
    assert_eq!(world.dualloop("ask Second").exits(0).stdout, "It greets.\n");

    world.announce("go");
    run.wait().exits(0);
    world.dualloop("stop").exits(0);
    slow.wait().exits(130);
    world.dualloop("clean").exits(0);
    assert_eq!(world.sh("ls -d ~/.local/state/dualloop/*/slots 2>&- || true"), "");
}

#[test]
fn a_link_is_written_through_and_a_dash_is_standard_output() {
    let world = World::new();
    world.script("ask", &[ANSWERS]);
    world.sh("touch ../real; ln -s real ../link; dualloop ask Why -o ../link");
    assert!(world.path("../link").is_symlink());
    assert_eq!(world.read("../real"), world.dualloop("ask Why -o -").exits(0).stdout);
}
