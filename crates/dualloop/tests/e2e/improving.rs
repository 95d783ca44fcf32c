//! `improve`: a change to the guidance is measured on past packets, and nothing lands.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, packet};

const HINT: &str = "Write the word tidy.";
/// A worker that succeeds only if it is told how: by the guidance, or by a correction.
const NEEDS_HINT: &str = r#"word=messy
    if grep -q 'Write the word tidy' "$DUALLOOP_PACKET" || [ "$DUALLOOP_ATTEMPT" -gt 1 ]; then word=tidy; fi
    echo $word >> "$DUALLOOP_PACKET_ID.txt"
    report '{"status": "done", "cost_usd": 0.1, "friction": ["Which word is wanted?"]}'"#;

/// A history of `corrected` packets that needed a correction, and one that did not. All are merged.
pub fn with_history(corrected: usize) -> World {
    let world = World::new();
    world.commit("echo 'Be brief.' > dualloop.md");
    // Work on top of the merged file would leave two lines, so only the packet's own base will do.
    let troubled = (1..=corrected).map(|n| {
        let worker = format!("[ $DUALLOOP_ATTEMPT -eq 1 ] || rm p{n}.txt\n{NEEDS_HINT}");
        packet(&format!("p{n}")).check(&format!("test \"$(cat p{n}.txt)\" = tidy")).does([&worker])
    });
    world.plan(troubled.chain([packet("easy").check("test -s easy.txt")]));
    world.run("").exits(0);
    world
}

pub fn proposes(world: &World, text: &str) {
    let result = json!({"status": "done", "summary": text, "cost_usd": 1});
    world.script("planner", &[format!("report '{result}'")]);
}

fn improve(world: &World, flags: &str) -> Value {
    serde_json::from_str(&world.dualloop(&format!("improve --json {flags}")).exits(0).stdout)
        .unwrap()
}

/// All that a replay could leave behind.
fn traces(world: &World) -> String {
    let records = "ls .dualloop/handoffs/*/summary.md; cat .dualloop/agenda/*";
    let packets = "grep -l 'Project guidance' .dualloop/handoffs/*/*";
    world.sh(&format!("git for-each-ref; git status --short; {records}; {packets}"))
        + &escalations(world).to_string()
}

fn escalations(world: &World) -> Value {
    let status = world.dualloop("status --json").exits(0).stdout;
    serde_json::from_str::<Value>(&status).unwrap()["escalations"].take()
}

#[test]
fn a_helpful_change_is_distinguished_from_a_useless_one_and_nothing_lands() {
    let world = with_history(6);
    world.write("p1.txt", "The user is editing this.");
    let before = traces(&world);
    assert_mentions(&before, &["Which word is wanted?"]);

    proposes(&world, "Do your best.");
    let useless = &improve(&world, "--sample 3")["comparison"];
    assert_eq!((&useless["verdict"], &useless["sample"]), (&json!("no_difference"), &json!(3)));
    assert_eq!(useless["with"]["first_try"], 1, "the packet that met no friction is sampled too");
    let brief = &world.dispatches("planner")[0].packet;
    assert_mentions(brief, &["Be brief.", "Which word is wanted?", "Gate `checks`"]);

    proposes(&world, HINT);
    let shown = world.dualloop("improve").exits(0).stdout;
    assert_mentions(
        &shown,
        &["+Write the word", "1 of 7 (14%)", "7 of 7 (100%)", "It helps", "0.031"],
    );
    assert_eq!(traces(&world), before);

    world.write("dualloop.md", "Be brief.\nMine.\n");
    world.dualloop("improve --keep").exits(0);
    assert_eq!(world.read("dualloop.md"), format!("Be brief.\nMine.\n\n{HINT}\n"));
    assert_eq!(world.dispatches("planner").len(), 2);
    assert_eq!(escalations(&world), json!([]));
    world.dualloop("improve --keep").exits(2).says(&["no proposal"]);
}

#[test]
fn harm_shows_and_a_small_sample_is_called_small() {
    let world = with_history(1);
    world.script("easy", &["grep -q 'Be brief' $DUALLOOP_PACKET && echo easy > easy.txt"]);
    let answer = |old| format!(r#"report '{{"summary": "Ramble.", "replaces": "{old}"}}'"#);
    world.script("planner", &[answer("Be short."), answer("Be brief.")]);
    let shown = world.dualloop("improve").exits(0).stdout;
    assert_mentions(&shown, &["-Be brief.", "+Ramble.", "It may harm", "too small"]);
    assert_mentions(&world.dispatches("planner")[1].packet, &["refused", "exactly once"]);

    world.write("dualloop.md", "Be terse.\n");
    world.dualloop("improve --keep").exits(2).says(&["edited", "+Ramble."]);
    assert_eq!(world.read("dualloop.md"), "Be terse.\n");
}

#[test]
fn the_budget_counts_the_planner_and_leaves_equal_samples() {
    let world = with_history(2);
    proposes(&world, HINT);
    let result = improve(&world, "--budget 1.25");
    assert_eq!(result["comparison"]["sample"], 1);
    assert!((result["proposal"]["spent"]["cost_usd"].as_f64().unwrap() - 1.2).abs() < 1e-9);
    world.dualloop("improve --budget 1").exits(1).says(&["no more replays"]);
}

#[test]
fn a_replay_that_is_interrupted_or_killed_leaves_nothing() {
    let world = with_history(1);
    proposes(&world, HINT);
    let before = traces(&world);
    let hangs = |event| format!("echo half > easy.txt; announce {event}; await never");
    world.script("easy", &[hangs("first")]);
    let improving = world.start("improve");
    world.await_event("first");
    improving.signal(Signal::TERM);
    assert_mentions(&improving.wait().exits(130).stdout, &["0 of 1", "1 of 1"]);
    assert_eq!(traces(&world), before);

    world.script("easy", &[hangs("second")]);
    let improving = world.start("improve");
    world.await_event("second");
    world.dualloop("improve").exits(2).says(&["already running"]);
    improving.kill();
    world.script("easy", &["echo easy > easy.txt"]);
    assert_eq!(improve(&world, "")["comparison"]["sample"], 2);
    assert_eq!(traces(&world), before);
}

#[test]
fn a_replay_sees_no_later_tag_and_what_cannot_be_replayed_is_counted() {
    let world = with_history(1);
    world.sh("git tag earlier HEAD~2; git tag later");
    world.plan([packet("secret").with("hidden_checks", "test -s secret.txt")]);
    world.run("").exits(0);
    world.script("easy", &["test \"$(git tag)\" = earlier && echo easy > easy.txt"]);
    proposes(&world, HINT);
    let result = improve(&world, "");
    assert_eq!(result["comparison"]["with"]["first_try"], 2);
    assert_eq!(result["proposal"]["skipped"]["hidden_checks"], 1);
}

#[test]
fn stop_reaches_the_planner() {
    let world = with_history(1);
    world.script("planner", &["announce planning; await never"]);
    let improving = world.start("improve");
    world.await_event("planning");
    world.dualloop("stop").exits(0);
    improving.wait().exits(130);
}

#[test]
fn with_nothing_to_learn_from_nobody_is_paid() {
    let world = with_history(0);
    world.dualloop("improve").exits(0).says(&["Nothing to improve"]);
    assert!(world.dispatches("planner").is_empty());
}
