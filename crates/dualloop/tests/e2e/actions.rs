//! An agent requests an action, and it runs once, after the user approves.

use serde_json::{Value, json};

use crate::harness::{Packet, World, assert_mentions, packet};

const SEND: &str = "[actions.send]\ncommand = 'cat >> ../sent'\ndescription = 'Mails its input.'\n";

/// A worker's script that does its work, and requests these actions.
pub fn requesting(id: &str, actions: &Value) -> String {
    format!("echo {id} >> {id}.txt; report '{}'", json!({"status": "done", "actions": actions}))
}

pub fn sender(id: &str, name: &str, input: &str) -> Packet {
    packet(id).does([&requesting(id, &json!([{"name": name, "input": input}]))])
}

/// One field of each action. `loop_state.json` must agree with `status`.
pub fn each(world: &World, field: &str) -> Vec<String> {
    let status: Value = serde_json::from_str(&world.sh("dualloop status --json")).unwrap();
    let polled: Value = serde_json::from_str(&world.read(".dualloop/loop_state.json")).unwrap();
    assert_eq!(status["actions"], polled["actions"]);
    let actions = status["actions"].as_array().unwrap().iter();
    actions.map(|action| action[field].as_str().unwrap_or_default().to_owned()).collect()
}

fn pending(settings: &str, input: &str) -> World {
    let world = World::new();
    world.settings(settings);
    world.plan([sender("a", "send", input)]);
    world.run("").exits(3).says(&["1 send (packet a)  pending", "dualloop approve"]);
    world
}

#[test]
fn an_action_is_shown_exactly_and_runs_once_however_many_approve() {
    let input = "$(id)\u{1b}[2K\r\u{202e}\nbye";
    let world = pending(SEND, input);
    assert_mentions(&world.dispatches("a")[0].packet, &["`send`: Mails its input."]);
    assert_mentions(&world.read(".dualloop/loop_state.json"), &["waiting", "dualloop approve"]);
    let command = r#"["sh", "-c", "cat >> ../sent"]"#;
    world.dualloop("approve").exits(0).says(&[command, r"| $(id)\u{1b}[2K\r\u{202e}\n", "| bye"]);
    assert!(!world.path("../sent").exists());

    let approvals = [(); 4].map(|()| world.start("approve 1"));
    let mut codes = approvals.map(|approval| approval.wait().code().unwrap());
    codes.sort_unstable();
    assert_eq!((codes, world.read("../sent").as_str()), ([0, 2, 2, 2], input));
    assert!(!world.read(".dualloop/loop_state.json").contains("pending"));
    assert_eq!(world.status().state.as_deref(), Some("done"));
}

#[test]
fn only_the_accepted_attempt_of_merged_work_counts() {
    let world = World::new();
    world.settings(&format!("attempts = 2\n{SEND}confirm = false"));
    let asking = |input| requesting("a", &json!([{"name": "send", "input": input}]));
    let twice = "[ $(grep -c a a.txt) = 2 ]";
    world.plan([
        packet("a").check(twice).does([&asking("first"), &asking("second")]),
        sender("b", "send", "never").check("false"),
    ]);
    world.run("--no-merge").exits(1);
    assert!(each(&world, "state").is_empty());
    world.dualloop("resume --merge").exits(1);
    assert_eq!(world.read("../sent"), "second");
}

#[test]
fn an_action_that_an_agent_makes_up_is_refused_and_reported() {
    let world = World::new();
    world.settings(&format!("{SEND}confirm = false"));
    let requests = json!([{"name": "other"}, {"name": "send", "command": "touch ../sent"}]);
    world.plan([packet("a").does([&requesting("a", &requests)])]);
    world.run("").exits(0).says(&["declare no action `other`", "a command of its own"]);
    assert_eq!(each(&world, "state"), ["rejected", "rejected"]);
    assert!(!world.path("../sent").exists());
}

#[test]
fn an_action_is_not_run_for_an_agent_or_under_another_declaration() {
    let world = pending(SEND, "hello");
    world.spawn("DUALLOOP_ROLE=task dualloop approve 1").wait().exits(2).says(&["an agent cannot"]);
    world.dualloop("approve 7").exits(2).says(&["no action `7`"]);
    world.settings(&SEND.replace("cat", "cat -n"));
    world.dualloop("approve 1").exits(2).says(&["has changed"]);
    world.settings("");
    world.dualloop("approve 1").exits(2).says(&["is gone"]);
    world.dualloop("reject 1").exits(0);
    world.settings(SEND);
    world.dualloop("approve 1").exits(2).says(&["rejected"]);
    assert!(!world.path("../sent").exists());
}

#[test]
fn an_action_that_fails_fails_the_run() {
    let world = World::new();
    world.settings("[actions.send]\ncommand = 'echo no route; exit 4'\nconfirm = false");
    world.plan([sender("a", "send", "")]);
    world.run("").exits(1).says(&["exited with 4", "no route"]);
}

#[test]
fn an_action_cut_off_by_a_crash_is_reported_and_never_repeated() {
    let slow = "[actions.send]\ncommand = 'cat >> ../sent; announce sending; await never'";
    let world = pending(slow, "once");
    let approval = world.start("approve 1");
    world.await_event("sending");
    assert_eq!(each(&world, "reason"), ["It is running."]);
    approval.kill();
    assert_eq!(each(&world, "state"), ["failed"]);
    world.dualloop("approve 1").exits(2).says(&["outcome is unknown"]);
    assert_eq!(world.read("../sent"), "once");
}

#[test]
fn a_kill_neither_loses_nor_doubles_a_request() {
    for point in ["after-merge", "before-action-filed", "after-action-filed", "closing"] {
        let world = World::new();
        world.settings(&format!("{SEND}confirm = false"));
        world.plan([sender("a", "send", "once")]);
        let killed = format!("exec env DUALLOOP_FAILPOINT={point}:1 dualloop run ../plan.toml");
        assert_eq!(world.spawn(&killed).wait().code(), None, "{point}");
        world.run("").exits(0);
        assert_eq!(world.read("../sent"), "once", "{point}");
        assert_eq!(each(&world, "state"), ["done"], "{point}");
    }
}

#[test]
fn a_run_whose_action_failed_has_failed_wherever_it_is_shown() {
    let world = World::new();
    world.settings("[actions.send]\ncommand = 'false'\nconfirm = false");
    world.plan([sender("a", "send", "")]);
    world.run("").exits(1).says(&["failed: 1 of 1 packet landed", "An action has failed: `send`"]);
    assert_eq!(world.status().state.as_deref(), Some("failed"));
    let polled: Value = serde_json::from_str(&world.read(".dualloop/loop_state.json")).unwrap();
    assert_eq!(polled["state"], "failed");
    let dashboard = world.dashboard();
    assert_eq!(dashboard.get("/api/status")["state"], "failed");
    assert_eq!(dashboard.get("/api/page/runs?limit=1")[0]["heading"]["standing"], "failed");

    let stream = world.dualloop("resume --json").exits(1).stdout;
    let ended: Value = serde_json::from_str(stream.lines().last().unwrap()).unwrap();
    assert_eq!(ended["status"]["state"], "failed");

    world.plan([packet("b")]);
    world.run("").exits(0);
    assert_eq!(world.status().state.as_deref(), Some("done"));
}

#[test]
fn an_action_that_fails_once_it_is_approved_fails_its_run() {
    let world = pending("[actions.send]\ncommand = 'false'", "");
    world.dualloop("approve 1").exits(1);
    assert_eq!(world.status().state.as_deref(), Some("failed"));
}

#[test]
fn a_run_is_running_until_the_action_that_needs_no_answer_has_ended() {
    let world = World::new();
    world.settings("[actions.send]\ncommand = 'announce sending; await go'\nconfirm = false");
    world.plan([sender("a", "send", "")]);
    let run = world.start_run("");
    world.await_event("sending");
    assert_eq!(world.status().state.as_deref(), Some("running"));
    world.announce("go");
    run.wait().exits(0);
    assert_eq!(world.status().state.as_deref(), Some("done"));
}
