//! How the planner, the council and the user deal with a packet that fails or asks a question.

use serde_json::{Value, json};

use crate::harness::{Packet, State, World, assert_mentions, packet};

const PLANNER: &str = "planner = 'scripted:wise'\n";

fn reports(result: Value) -> String {
    format!("report '{result}'")
}

fn asks(question: &str) -> String {
    reports(json!({"status": "blocked", "question": question}))
}

fn part(id: &str) -> Value {
    json!({"id": id, "task": format!("Write {id}"), "files": [format!("{id}.txt")]})
}

fn two_jobs() -> Packet {
    let big = packet("big").files(["one.txt", "two.txt"]).check("test -s one.txt -a -s two.txt");
    big.does([&format!("echo draft > one.txt; {}", asks("These are two jobs"))])
}

fn world_with(settings: &str, planner: Value) -> World {
    let world = World::new();
    world.settings(settings);
    world.script("planner", &[reports(planner)]);
    world
}

#[test]
fn a_split_packet_is_done_when_its_parts_are_even_in_a_fresh_clone() {
    let world = world_with(PLANNER, json!({"packets": [part("one"), part("two")]}));
    world.plan([two_jobs(), packet("last").after("big").does(["cp two.txt last.txt"])]);
    world.run("").exits(0).says(&["3 of 3 packets landed"]);

    assert_eq!(world.merged(), ["one", "two", "last"]);
    let asked = &world.dispatches("planner")[0];
    assert_eq!(asked.model, "wise");
    assert_mentions(&asked.packet, &["These are two jobs", "+draft", "`last` (open)"]);
    assert_mentions(&world.dispatches("two")[0].packet, &["Write big", "test -s one.txt"]);
    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    assert_mentions(&summary, &["big: the planner replaced it with one, two"]);

    world.sh("git clone -q . ../clone && cd ../clone && dualloop run ../plan.toml");
    assert_eq!(world.dispatches("big").len(), 1);
}

#[test]
fn replacements_last_through_a_resume_until_the_user_edits_the_packet() {
    let world = world_with(
        &format!("{PLANNER}attempts = 1"),
        json!({"packets": [part("one"), part("two")]}),
    );
    world.script("two", &[asks("Which?")]);
    world.script(
        "planner",
        &[reports(json!({"packets": [part("one"), part("two")]})), asks("Ask the user")],
    );
    world.plan([two_jobs()]);
    world.run("").exits(3).says(&["Which?", "Ask the user"]);
    world.dualloop("resume").exits(3);
    assert_eq!((world.dispatches("big").len(), world.dispatches("planner").len()), (1, 2));

    world.plan([two_jobs()
        .check("test -s two.txt")
        .does(["exit 1", "echo one > one.txt; echo 2 > two.txt"])]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["one", "big"]);
}

#[test]
fn the_planner_answers_and_gives_a_file() {
    let world = world_with(PLANNER, json!({"summary": "Use blue", "files": "b.txt"}));
    world.plan([packet("a").does([&asks("Which colour?"), "echo blue > b.txt"])]);
    world.run("").exits(0);

    assert_mentions(&world.dispatches("a")[1].packet, &["The planner says: Use blue"]);
    assert_eq!(world.read("b.txt"), "blue\n");
}

#[test]
fn a_packet_out_of_attempts_is_rewritten_once_keeps_its_files_and_is_still_held_to_the_users_checks()
 {
    let rewritten = json!({"id": "a", "task": "Try it so", "files": "a.txt", "checks": "true"});
    let world = world_with(&format!("{PLANNER}attempts = 1"), json!({"packets": [rewritten]}));
    let a = packet("a").with("hidden_checks", "grep perfect a.txt");
    world.plan([a.does(["echo sloppy >> a.txt"])]);
    world.run("").exits(1);

    assert!(world.merged().is_empty());
    assert_eq!((world.dispatches("planner").len(), world.dispatches("a").len()), (1, 2));
    assert!(!world.dispatches("planner")[0].packet.contains("perfect"));
    world.dualloop("show a --diff").exits(0).says(&["+sloppy\n+sloppy"]);
}

#[test]
fn an_allowance_or_a_core_file_goes_to_the_user() {
    let greedy = json!({"id": "a2", "task": "Do", "files": "core/x", "allow": "test-changes"});
    let world =
        world_with(&format!("{PLANNER}project.core = 'core'"), json!({"packets": [greedy]}));
    world.plan([packet("a").does([&asks("Help"), "mkdir core; touch core/x"])]);
    world.run("").exits(3);
    assert!(world.dispatches("a2").is_empty());

    let command = "dualloop answer --grant a";
    assert_mentions(world.packet("a").reason(), &["`core/x`, `test-changes`", command]);
    world.sh(&format!("{command} && dualloop resume"));
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn faults_in_a_replan_go_back_to_the_planner() {
    let with = |key: &str, value: &str| {
        let mut part = part("new");
        part[key] = value.into();
        reports(json!({"packets": [part]}))
    };
    let faults = [
        ("id", "later", "Use a new id"),
        ("after", "later", "will not land first"),
        ("agent", "codex", "Only the user"),
        ("evidence", "README:9", "has 1 line"),
        ("checks", "no-such-tool", "no program `no-such-tool`"),
        ("checks", "if then", "cannot parse"),
    ];
    let world = World::new();
    world.settings(&format!("{PLANNER}attempts = 7"));
    let scripts = faults.iter().map(|(key, value, _)| with(key, value));
    world.script("planner", &scripts.chain([with("evidence", "README:1")]).collect::<Vec<_>>());
    world.plan([packet("a").does([&asks("Help")]), packet("later").after("a")]);
    world.run("").exits(0);

    for (dispatch, (_, _, complaint)) in world.dispatches("planner")[1..].iter().zip(faults) {
        assert_mentions(&dispatch.packet, &[complaint]);
    }
    assert_eq!(world.merged(), ["new", "later"]);
}

#[test]
fn replanning_has_an_end() {
    let world = world_with(PLANNER, json!({"summary": "Try again"}));
    world.plan([packet("a").does([&asks("Still stuck")])]);
    world.run("").exits(3);
    assert_eq!(world.dispatches("planner").len(), 2);
}

#[test]
fn the_users_answer_cancels_the_planner() {
    let world = World::new();
    world.settings(PLANNER);
    world.script("planner", &["announce working; await never"]);
    world.plan([packet("a").does([&asks("Which?"), "touch a.txt"])]);
    world.run_while("dualloop answer a That").exits(0);
    assert_eq!(world.packet("a").state, State::Done);
}

#[test]
fn with_no_planner_the_user_gets_the_exact_command_and_the_workers_suggestions() {
    let world = World::new();
    let result = json!({"status": "blocked", "question": "I need it.", "files": ["my notes.txt"],
        "suggestions": "Tidy the README", "packets": [part("extra")]});
    world.plan([packet("a").does([&reports(result)])]);
    world.run("").exits(3).says(&["To grant `my notes.txt`: dualloop answer --grant a"]);

    assert!(world.dispatches("extra").is_empty());
    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    assert_mentions(&summary, &["a: Tidy the README", "a: Write extra"]);
}

#[test]
fn the_council_runs_in_parallel_after_two_failures_and_the_worker_gets_all_advice() {
    let world = World::new();
    world.settings("council = ['scripted:left', 'scripted:right']");
    let advises = r#"announce $DUALLOOP_MODEL; await left; await right; echo meddling > a.txt
        report "{\"summary\": \"Go $DUALLOOP_MODEL\"}""#;
    world.script("council", &[advises]);
    let tries = ["echo 1 > a.txt", "echo 2 > a.txt", "echo right >> a.txt"];
    world.plan([packet("a").check("grep right a.txt").does(tries)]);
    world.run("").exits(0);

    let dispatches = world.dispatches("a");
    assert_mentions(&dispatches[2].packet, &["Go left", "Go right", "CRITICAL"]);
    assert_eq!(dispatches[2].folder, dispatches[0].folder);
    assert_eq!(world.read("a.txt"), "2\nright\n");
}

#[test]
fn a_lists_item_is_ticked_once_its_replacements_are_merged() {
    let world = world_with(PLANNER, json!({"packets": [part("one"), part("two")]}));
    world.commit("printf '## Phase 1\\n- [ ] T001 Write `one.txt` and `two.txt`\\n' > tasks.md");
    world.script("T001", &[asks("These are two jobs")]);
    world.dualloop("run tasks.md").exits(0);

    assert_eq!(world.merged(), ["one", "two"]);
    assert_mentions(&world.read("tasks.md"), &["[x] T001"]);
}

#[test]
fn the_reviewer_of_the_last_part_sees_the_change_of_all() {
    let world = world_with(PLANNER, json!({"packets": [part("one"), part("two")]}));
    world.script("two", &["echo two > two.txt", r#"report '{"findings": []}'"#]);
    world.plan([two_jobs().with("criteria", "one.txt is polite")]);
    world.run("").exits(0);
    assert_mentions(&world.dispatches("two")[1].packet, &["is polite", "+one", "+two"]);
}

#[test]
fn a_replacement_gives_way_to_a_packet_of_the_users_with_its_id() {
    let world = world_with(PLANNER, json!({"packets": [part("one"), part("two")]}));
    world.script("two", &[asks("Which?"), "touch mine".into()]);
    world.script("big.two", &["echo 2 > two.txt"]);
    world.script("planner", &[reports(json!({"packets": [part("one"), part("two")]})), asks("?")]);
    world.plan([two_jobs()]);
    world.run("").exits(3);
    world.plan([two_jobs(), packet("two").files(["mine"])]);
    world.run("").exits(3);
    world.sh("dualloop answer big.two That && dualloop resume");
    assert_eq!(world.merged(), ["one", "two", "big.two"]);
}

#[test]
fn a_worker_that_ticks_the_list_itself_ticks_off_nobodys_work() {
    let world = World::new();
    world.settings("attempts = 1");
    world.commit("printf '## Phase 1\\n- [ ] T001 Tidy up\\n- [ ] T002 Polish\\n' > tasks.md");
    world.script("T001", &["touch tidy; sed -i 's/. . T/[x] T/' tasks.md"]);
    world.script("T002", &["exit 1"]);
    world.dualloop("run tasks.md").exits(1);
    assert_mentions(&world.read("tasks.md"), &["[x] T001", "[ ] T002"]);
}
