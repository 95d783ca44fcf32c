//! The dashboard's API, and what polling it costs.

use serde_json::{Value, json};

use super::ASK;
use crate::actions::sender;
use crate::harness::{State, World, assert_mentions, held, packet};

#[test]
fn it_has_the_view_of_status_before_during_and_after_a_run() {
    let world = World::new();
    let ui = world.dashboard();
    let agrees = || {
        let status: Value = serde_json::from_str(&world.sh("dualloop status --json")).unwrap();
        assert_eq!(ui.get("/api/status"), status);
        assert_eq!(ui.get("/api/page/run")["status"], status);
    };
    agrees();
    world.plan([held("a"), packet("b").after("a").does([ASK])]);
    let run = world.start_run("");
    world.await_event("working");
    agrees();
    world.announce("go");
    run.wait().exits(3);
    agrees();
    world.dualloop("answer b Blue").exits(0);
    agrees();
    world.sh("git revert --no-edit HEAD");
    agrees();
    assert_eq!(ui.get("/api/status")["state"], "failed");
}

#[test]
fn reading_starts_no_process_and_leaves_the_change_stamp_alone() {
    let world = World::new();
    world.commit("echo Look. > skill.md");
    world.settings("[actions.send]\ncommand = 'true'\n[tasks.daily]\nskill = 'skill.md'");
    world.script("daily", &[r#"report '{"lessons": ["Look twice."]}'"#]);
    world.dualloop("task run daily").exits(0);
    world.plan([sender("a", "send", "")]);
    world.run("").exits(3);
    let (ui, run) = (world.dashboard(), world.status().run.unwrap());
    world.sh(
        r#"rm ../bin/git; printf '#!/bin/sh\n: > ../git-ran' > ../bin/git; chmod +x ../bin/git"#,
    );

    let stamp = ui.get("/api/page/stamp");
    let call = format!("run={run}&number=1&label=1");
    for route in [
        "run",
        "runs?limit=9",
        "tasks",
        "lessons",
        &format!("packet?run={run}&id=a"),
        &format!("evidence?{call}"),
    ] {
        ui.get(&format!("/api/page/{route}"));
        assert_eq!(ui.get("/api/page/stamp"), stamp, "{route}");
    }
    assert!(!world.path("../git-ran").exists());
}

#[test]
fn the_death_of_a_supervisor_changes_the_stamp() {
    let world = World::new();
    world.plan([held("a")]);
    let (ui, run) = (world.dashboard(), world.start_run(""));
    world.await_event("working");
    let before = ui.get("/api/page/stamp");
    assert_eq!(ui.get("/api/page/runs?limit=9")[0]["heading"]["standing"], "running");
    run.kill();

    assert_ne!(ui.get("/api/page/stamp")["records"], before["records"]);
    assert_eq!(ui.get("/api/page/runs?limit=9")[0]["heading"]["standing"], "stopped");
    let page = ui.get("/api/page/run");
    assert_mentions(page["needs"][0]["reason"].as_str().unwrap(), &["`a` is still running"]);
    assert_eq!(page["can_stop"], true);
    assert_eq!(ui.press(&json!({"command": "stop"}))["ok"], true);
    assert_eq!(ui.get("/api/page/run")["can_stop"], false);
}

#[test]
fn a_page_that_shows_an_older_run_cannot_steer_the_newer_one() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("a").check("false"), packet("b")]);
    world.run("").exits(1);
    let older = world.status().run.unwrap();
    world.plan([packet("a").with("task", "Another").check("false")]);
    world.sh("mv ../plan.toml ../other.toml");
    world.dualloop("run ../other.toml").exits(1);
    let ui = world.dashboard();

    assert_eq!(ui.get(&format!("/api/page/run?run={older}"))["needs"], json!([]));
    for button in [
        json!({"command": "retry", "run": older, "id": "a"}),
        json!({"command": "resume", "run": older}),
    ] {
        assert_mentions(ui.press(&button)["error"].as_str().unwrap(), &["nothing was done"]);
    }
    assert_eq!(world.packet("a").state, State::Failed);
}

#[test]
fn an_answer_that_looks_like_a_flag_is_an_answer() {
    let world = World::new();
    world.plan([packet("a").does([ASK, "touch a.txt"])]);
    world.run("").exits(3);
    let answer = json!({"command": "answer", "run": world.status().run, "id": "a", "text": "--help", "files": [], "allow": []});
    assert_eq!(world.dashboard().press(&answer)["ok"], true);
    world.dualloop("resume").exits(0);
    assert_mentions(&world.dispatches("a")[1].packet, &["--help"]);
}

#[test]
fn a_checks_output_is_kept_for_showing_and_a_hidden_checks_is_not() {
    let world = World::new();
    world.plan([packet("a")
        .check("echo seen-$((1 + 1))")
        .with("hidden_checks", "echo secret-$((1 + 1))")]);
    world.run("").exits(0);
    let (ui, run) = (world.dashboard(), world.status().run.unwrap());

    let evidence = ui.get(&format!("/api/page/evidence?run={run}&number=1&label=1"));
    assert_eq!(evidence["outputs"]["echo seen-$((1 + 1))"].as_str().map(str::trim), Some("seen-2"));
    assert!(!ui.get(&format!("/api/page/packet?run={run}&id=a")).to_string().contains("secret"));
    world.sh("cd ~/.local/state/dualloop/*/logs; grep -r seen-2 .; ! grep -r secret- .");
}
