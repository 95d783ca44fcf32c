//! Worker results other than a plain `done`.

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

const UNCHANGED: &str =
    r#"touch notes.txt; report '{"status": "unchanged", "summary": "It is so"}'"#;

#[test]
fn unchanged_waits_for_the_user_and_once_accepted_is_done_for_good() {
    let world = World::new();
    world.settings("planner = 'scripted'");
    world.plan([packet("a").check("test -s README").does([UNCHANGED]), packet("b").after("a")]);
    world.run("").exits(3).says(&["It is so", "dualloop answer --accept a"]);
    assert_eq!(world.packet("a").attempts, 0);
    assert!(world.dispatches("planner").is_empty());
    world.dualloop("answer b --accept").exits(2);

    world.dualloop("answer a --accept").exits(0);
    world.dualloop("resume").exits(0);
    world.run("").exits(0);
    assert_eq!(world.sh("git ls-files"), "README\nb.txt\ndualloop.toml");
    assert_eq!((world.merged().len(), world.dispatches("a").len()), (2, 1));
}

#[test]
fn unchanged_goes_back_to_the_worker_with_an_answer_or_if_its_check_fails() {
    let world = World::new();
    world.settings("attempts = 1");
    let unwilling = |id| {
        packet(id).check(&format!("test -e {id}.txt")).does([UNCHANGED, &format!("touch {id}.txt")])
    };
    world.plan([unwilling("a"), unwilling("b")]);
    world.run("").exits(3);
    world.dualloop("answer a 'Look again'").exits(0);
    world.dualloop("answer --accept b").exits(0);
    world.dualloop("resume").exits(0);

    world.sh("test -e a.txt -a -e b.txt");
    assert_mentions(&world.dispatches("a")[1].packet, &["Look again"]);
    assert_mentions(&world.dispatches("b")[1].packet, &["test -e b.txt"]);
}
