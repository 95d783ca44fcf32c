//! The files under `.dualloop/`.

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, eventually, packet};

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn handoff(world: &World, file: &str) -> String {
    world.read(&format!(".dualloop/handoffs/{}/{file}", world.status().run.unwrap()))
}

#[test]
fn both_channels_are_kept_as_they_were_sent() {
    let world = World::new();
    let result = r#"{ "status":"done",  "extra": 1 }"#;
    world.plan([packet("a").does(["true", &format!("touch a.txt; report '{result}'")])]);
    world.run("").exits(0);

    let dispatches = world.dispatches("a");
    assert_eq!(handoff(&world, "task_packet_001.md").trim_end(), dispatches[0].packet);
    assert_eq!(handoff(&world, "correction_packet_001_2.md").trim_end(), dispatches[1].packet);
    assert_eq!(handoff(&world, "result_001_2.json").trim_end(), result);
}

#[test]
fn the_summary_and_the_agenda_account_for_every_packet() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([
        packet("lands").check("test -e lands.txt"),
        packet("fails").check("test -e absent"),
        packet("follows").after("fails"),
    ]);
    world.run("").exits(1);

    let commit = world.packet("lands").commit.unwrap();
    let summary = handoff(&world, "summary.md");
    assert_mentions(&summary, &[&commit[..7], "test -e lands.txt", "test -e absent", "follows"]);
    assert_mentions(
        &world.sh("cat .dualloop/agenda/PD_????????.md"),
        &["1 of 3", "fails", "follows"],
    );

    let build = parse(&world.read(".dualloop/build_result.json"));
    assert_eq!((&build["ok"], &build["commit"]), (&json!(true), &json!(commit)));
    assert_eq!(build["checks"][0]["command"], "test -e lands.txt");
}

#[test]
fn the_state_file_follows_the_run_and_ends_as_what_status_prints() {
    let world = World::new();
    world.plan([packet("a").does(["await seen; touch a.txt"])]);
    let run = world.start_run("");
    eventually("the worker to show", || {
        let state = parse(&std::fs::read_to_string(world.path(".dualloop/loop_state.json")).ok()?);
        (state["state"] == "running" && state["packets"][0]["state"] == "implementing")
            .then_some(())
    });
    world.announce("seen");
    run.wait().exits(0);

    let printed = parse(&world.sh("dualloop status --json"));
    assert_eq!(parse(&world.read(".dualloop/loop_state.json")), printed);
}

#[test]
fn a_git_clean_during_the_run_does_no_harm() {
    let world = World::new();
    world.plan([packet("a").does(["announce working; await cleaned; touch a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    // It fails if the supervisor writes a file there at that moment.
    world.sh("until git clean -qfdx; do :; done; announce cleaned");
    run.wait().exits(0);

    assert_mentions(&handoff(&world, "summary.md"), &["Write a"]);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn an_agenda_that_an_editor_saved_in_another_encoding_keeps_its_entries() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.sh(r"for day in .dualloop/agenda/*; do printf 'My caf\351\n' >> $day; done");
    world.plan([packet("b")]);
    world.run("").exits(0);

    let agenda = world.sh("cat .dualloop/agenda/*");
    assert_mentions(&agenda, &["My caf"]);
    assert_eq!(agenda.matches("1 of 1").count(), 2, "{agenda}");
}

#[test]
fn a_plan_that_is_saved_among_them_holds_up_no_packet() {
    let world = World::new();
    world.plan([packet("a").with("files", "**")]);
    world.sh("mkdir .dualloop; mv ../plan.toml .dualloop");
    world.dualloop("run .dualloop/plan.toml").exits(0);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn what_users_and_workers_wrote_is_no_markup_in_the_summary_or_the_agenda() {
    let world = World::new();
    let text = "<details> ![x](//example.com/x) @all";
    let result = serde_json::json!({"summary": text, "suggestions": [text], "friction": [text]});
    let asks = serde_json::json!({"status": "blocked", "question": text});
    world.plan([
        packet("a").with("task", text).does([&format!("echo a > a.txt; report '{result}'")]),
        packet("b").does([&format!("report '{asks}'")]),
    ]);
    world.run("").exits(3);
    for page in ["handoffs/*/summary.md", "agenda/*.md"] {
        let page = world.sh(&format!("cat .dualloop/{page}"));
        let rest = page.replace(r"\<details\> !\[x\](//example.com/x) @&#8203;all", "");
        assert!(rest != page && !rest.contains("details"), "{page}");
    }
}
