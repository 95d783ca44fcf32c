//! agy, simulated by a stand-in that prints the output that its documentation describes.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::harness::{World, assert_mentions, eventually, packet};

const SAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../host/tests/samples/agy-documented.jsonl");

#[test]
fn agy_reads_one_json_line_and_is_corrected_in_the_same_conversation() {
    let world = World::new();
    world.stand_in_for("agy");
    world.plan([packet("a").check("test -s a.txt").does([
        &format!("touch a.txt; cat '{SAMPLE}'"),
        &format!("echo a > a.txt; sed 's/:150/:250/; s/:40/:70/' '{SAMPLE}'"),
    ])]);
    world.run("--agent agy:flash").exits(0);

    let [_, correction] = &world.dispatches("a")[..] else { panic!("expected two dispatches") };
    assert_mentions(&correction.arguments, &["permissions --model flash --conversation c0ffee00-"]);
    assert_eq!(correction.input.lines().count(), 1);
    let event: Value = serde_json::from_str(&correction.input).unwrap();
    assert_eq!(event["message"]["content"].as_str().unwrap().trim_end(), correction.packet);
    let charged = world.packet("a");
    assert_eq!((charged.input_tokens, charged.output_tokens), (300, 70));
    assert_eq!(world.status().cost_usd, None);
}

#[test]
fn a_spent_quota_pauses_agy_until_its_reset() {
    let world = World::new();
    world.stand_in_for("agy");
    let error = r#"AGY_ERROR: {"status":"RESOURCE_EXHAUSTED","short_error":"Resets in 72h0m0s"}"#;
    world.plan([packet("a")
        .does([&format!("announce asked; head -1 '{SAMPLE}'; echo '{error}' >&2; exit 3")])]);
    let day = || (Timestamp::now() + SignedDuration::from_hours(72)).strftime("%F").to_string();
    let earliest = day();
    let run = world.start_run("--agent agy");
    world.await_event("asked");
    let reason = eventually("the pause", || world.packet("a").reason);
    assert!(reason.contains(&earliest) || reason.contains(&day()), "{reason}");
    world.dualloop("stop").exits(0);
    run.wait().exits(130);
    assert_eq!(world.packet("a").attempts, 0);
}
