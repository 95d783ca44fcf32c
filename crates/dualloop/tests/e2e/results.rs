//! What a worker says of its own work, where that is not `done`.

use crate::harness::{State, World, assert_mentions, packet};

#[test]
fn a_worker_that_is_not_done_in_any_words_does_not_land() {
    let world = World::new();
    world.settings("attempts = 1");
    let padding = "x".repeat(2 << 20);
    world.write("../control/early", format!(r#"{{"status": "blocked", "summary": "{padding}"}}"#));
    world.write("../control/late", format!(r#"{{"summary": "{padding}", "status": "blocked"}}"#));
    let results = [
        ("partial", r#"report '{"status": "partial", "summary": "Half"}'"#, State::Failed),
        ("boolean", r#"report '{"status": false}'"#, State::Failed),
        ("late", r#"cp "$CONTROL/late" "$DUALLOOP_RESULT""#, State::Failed),
        ("link", r#"ln -s "$CONTROL/early" "$DUALLOOP_RESULT""#, State::Failed),
        ("early", r#"cp "$CONTROL/early" "$DUALLOOP_RESULT""#, State::AwaitingInput),
        ("input", r#"report '{"status": "needs_input"}'"#, State::AwaitingInput),
        ("comma", r#"report '{"status": "blocked", "question": "Which?",}'"#, State::AwaitingInput),
    ];
    world.plan(results.map(|(id, says, _)| packet(id).does([&format!("touch {id}.txt; {says}")])));
    world.run("").exits(1);

    assert!(world.merged().is_empty());
    for (id, _, state) in results {
        assert_eq!(world.packet(id).state, state, "{id}");
    }
    assert_mentions(world.packet("comma").reason(), &["Which?"]);
    assert_mentions(world.packet("partial").reason(), &["not `done`", "Half"]);
}

#[test]
fn done_with_no_change_fails() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("a").does([r#"report '{"status": "done"}'"#])]);
    world.run("").exits(1).says(&["changed none"]);
}
