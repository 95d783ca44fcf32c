//! Packets that ask the user a question.

use crate::harness::{State, World, assert_mentions, packet};

const ASK: &str = r#"report '{"status": "blocked", "question": "Which colour?"}'"#;

#[test]
fn a_waiting_packet_gives_up_its_slot_but_not_its_files() {
    let world = World::new();
    world.settings("slots = 1\nattempts = 1");
    world.plan([
        packet("a").does([&format!("echo draft > a.txt; {ASK}"), "echo blue >> a.txt"]),
        packet("sharer").files(["a.txt"]).does(["echo sharer >> a.txt"]),
        packet("other").does(["test ! -e a.txt; touch other.txt"]),
    ]);
    world.run("").exits(3).says(&["Which colour?", "dualloop answer"]);
    assert_eq!(world.merged(), ["other"]);
    assert_eq!(world.packet("sharer").state, State::AwaitingInput);

    world.dualloop("answer a 'Make it blue'").exits(0);
    world.dualloop("resume").exits(0);
    assert_mentions(&world.dispatches("a")[1].packet, &["Which colour?", "Make it blue"]);
    assert_eq!(world.read("a.txt"), "draft\nblue\nsharer\n");
}

#[test]
fn nothing_is_asked_again_until_there_is_an_answer() {
    let world = World::new();
    world.plan([packet("a").does([r#"report '{"status": "needs_context", "question": "Why?"}'"#])]);
    world.run("").exits(3);
    world.dualloop("resume").exits(3);
    world.run("").exits(3);

    assert_eq!(world.status().state.unwrap(), "waiting");
    assert_eq!(world.packet("a").reason(), "Why?");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn an_answer_is_still_there_in_a_later_correction() {
    let world = World::new();
    world.plan([packet("a").check("test -s a.txt").does([ASK, "touch a.txt", "echo a > a.txt"])]);
    world.run("").exits(3);
    world.dualloop("answer a Vermilion").exits(0);
    world.run("").exits(0);

    assert_mentions(&world.dispatches("a")[2].packet, &["CRITICAL", "Vermilion"]);
}

#[test]
fn an_answer_can_grant_a_file_and_allow_stubs() {
    let world = World::new();
    world.plan([packet("a").does([ASK, "echo '# TODO' > later.py"])]);
    world.run("").exits(3);
    world.dualloop("answer a Later --file later.py --allow stubs").exits(0);
    world.dualloop("resume").exits(0);

    assert_eq!(world.read("later.py"), "# TODO\n");
}

#[test]
fn a_failure_outranks_a_question_and_each_has_its_own_remedy() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("asks").does([ASK]), packet("fails").check("false")]);
    world.run("").exits(1);

    world.dualloop("retry asks").exits(2).says(&["dualloop answer"]);
    world.dualloop("answer fails Please").exits(2).says(&["dualloop retry"]);
    world.dualloop("answer ask Blue").exits(2).says(&["asks"]);
}

#[test]
fn the_suggested_commands_work_for_an_id_that_looks_like_a_flag() {
    let world = World::new();
    world.settings("attempts = 1");
    let asks = r#"report '{"status": "blocked", "question": "May I?", "files": ["more.txt"]}'"#;
    let asker = |id| packet(id).files(["x.txt"]).check("true");
    world.plan([asker("--help").does([asks, asks, "exit 1", "echo x > x.txt"])]);
    let follow = |words: &str| {
        let status: serde_json::Value =
            serde_json::from_str(&world.sh("dualloop status --json")).unwrap();
        let steps = status["next"].as_array().unwrap().iter();
        let mut commands = steps.map(|step| step["command"].as_str().unwrap());
        world.sh(commands.find(|command| command.contains(words)).unwrap())
    };
    world.run("").exits(3);
    follow("--grant");
    world.dualloop("resume").exits(3);
    follow("…");
    world.dualloop("resume").exits(1);
    assert!(follow("show").contains("exited with status 1"));
    follow("retry");
    world.dualloop("resume").exits(0);
}
