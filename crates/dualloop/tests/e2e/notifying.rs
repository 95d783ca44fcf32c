//! `notify` is called when work ends, and when it needs the user.

use serde_json::Value;

use crate::actions::sender;
use crate::harness::{State, World, held, packet};

fn notifications(world: &World) -> Vec<Value> {
    world.read("../heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_question_is_notified_at_once_and_blocks_nothing() {
    let world = World::new();
    world.settings(
        "notify = 'cat >> ../heard; announce go; await read'\nactions.send.command = 'true'",
    );
    world.plan([
        packet("asks").does([r#"report '{"status": "blocked", "question": "Which port?"}'"#]),
        held("later"),
        sender("sends", "send", ""),
    ]);
    let run = world.start_run("");
    world.await_event("go");
    world.await_state("later", State::Done);
    world.announce("read");
    run.wait().exits(3);
    world.dualloop("resume").exits(3);

    let notifications = notifications(&world);
    let events: Vec<_> = notifications.iter().map(|notice| &notice["event"]).collect();
    assert_eq!(events, ["question", "action_pending", "run_ended", "run_ended"]);
    assert_eq!(notifications[0]["message"], "asks asks: Which port?");
    assert_eq!(notifications[1]["action"]["id"], "1");
    assert_eq!(
        (&notifications[2]["outcome"], &notifications[2]["exit"]),
        (&"waiting".into(), &3.into())
    );
}

#[test]
fn the_end_of_a_task_is_notified_and_a_failure_to_notify_is_a_warning() {
    let world = World::new();
    world.commit("echo Look. > SKILL.md");
    world.settings("notify = 'cat >> ../heard; exit 5'\ntasks.look.skill = 'SKILL.md'");
    world.script("look", &[r#"report '{"status": "done", "summary": "All quiet"}'"#]);
    world.dualloop("task run look").exits(0).says(&["`notify` failed: it exited with 5"]);
    let [notice] = &notifications(&world)[..] else { panic!("not one event") };
    assert_eq!(notice["event"], "task_ended");
    assert_eq!(notice["message"], "Task look: done. All quiet");
}

#[test]
fn the_notify_command_may_answer_a_question_and_start_the_next_run() {
    let world = World::new();
    world.settings(
        r#"notify = """case $(cat) in
            *'"question"'*) dualloop answer a 8080 ;;
            *) test -e ../told || { touch ../told; dualloop run ../next.toml; } ;;
            esac""""#,
    );
    world.plan([packet("next")]);
    world.sh("mv ../plan.toml ../next.toml");
    world
        .plan([packet("a")
            .does([r#"report '{"status": "blocked", "question": "Port?"}'"#, "touch a.txt"])]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a", "next"]);
}
