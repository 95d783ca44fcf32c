//! Limits of time and money. Whatever hits a time limit here would otherwise never end.

use crate::harness::Gate::{Checks, Worker};
use crate::harness::Severity::Critical;
use crate::harness::{Packet, State, World, assert_mentions, packet};

#[test]
fn a_worker_past_its_time_is_ended_with_its_children() {
    let world = World::new();
    world.settings("attempts = 1\ntimeout = '1s'");
    world.plan([packet("a").does(["await never & while sleep 0.1; do echo busy; done"])]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Worker, Critical)]);
    assert_mentions(world.packet("a").reason(), &["time limit of 1s"]);
}

#[test]
fn a_silent_worker_is_ended_as_stalled() {
    let world = World::new();
    world.settings("attempts = 1\nstall = '1s'");
    world.plan([packet("a").does(["sleep 600"])]);
    world.run("").exits(1);

    assert_mentions(world.packet("a").reason(), &["no output"]);
}

#[test]
fn a_check_that_hangs_has_failed() {
    let world = World::new();
    world.settings("attempts = 1\ncheck_timeout = '1s'");
    world.plan([packet("a").check("await never")]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Checks, Critical)]);
}

#[test]
fn max_time_spends_no_attempt() {
    let world = World::new();
    world.plan([packet("a").does(["await more-time; touch a.txt"])]);
    world.run("--max-time 1s").exits(1).says(&["--max-time"]);
    assert_eq!(world.packet("a").attempts, 0);

    world.announce("more-time");
    world.dualloop("resume --max-time 1h").exits(0);
    assert_eq!(world.packet("a").attempts, 1);
}

fn costing_a_dollar(id: &str) -> Packet {
    packet(id).does([&format!(r#"touch {id}.txt; report '{{"status": "done", "cost_usd": 1}}'"#)])
}

#[test]
fn the_budget_is_for_the_whole_run_and_what_it_bought_is_merged() {
    let world = World::new();
    world.plan(["a", "b", "c"].map(costing_a_dollar));
    world.run("--slots 1 --budget 2").exits(1).says(&["budget"]);
    assert_eq!(world.merged(), ["a", "b"]);

    world.dualloop("resume --budget 2").exits(1);
    assert!(world.dispatches("c").is_empty());

    world.dualloop("resume --budget 3").exits(0);
    assert_eq!(world.status().cost_usd, Some(3.0));
}

#[test]
fn no_correction_starts_once_the_budget_is_spent() {
    let world = World::new();
    world.plan([costing_a_dollar("a").check("false")]);
    world.run("--budget 1").exits(1);

    assert_eq!(world.dispatches("a").len(), 1);
    assert_eq!(world.packet("a").state, State::Queued);
}

#[test]
fn max_time_ends_a_slots_checks_and_resume_verifies_the_same_work() {
    let world = World::new();
    world.plan([packet("slow").check("await more-time")]);
    world.run("--max-time 2s").exits(1).says(&["--max-time"]);
    let had_ended = world.packet("slow").state == State::PendingReview;

    world.announce("more-time");
    world.dualloop("resume --max-time 1h").exits(0);
    assert!(!had_ended || world.dispatches("slow").len() == 1);
}

#[test]
fn max_time_ends_a_baseline_that_nothing_waits_for() {
    let world = World::new();
    world.settings("project.checks = 'await never'");
    world.plan([packet("a")]);
    world.run("--max-time 1s").exits(1);
    assert!(world.dispatches("a").is_empty());
}

#[test]
fn time_in_which_everything_was_frozen_counts_towards_no_limit() {
    let world = World::new();
    world.settings("attempts = 1\nslots = 2\ntimeout = '5s'\nstall = '5s'\ncheck_timeout = '5s'");
    let check = "grep b b.txt && announce checking && await go";
    world.plan([crate::harness::held("a"), packet("b").check(check)]);
    let run = world.start_run("");
    world.await_event("working");
    world.await_event("checking");
    world.freeze_for(std::time::Duration::from_secs(6));
    world.announce("go");
    let said = run.wait().exits(0);
    assert!(!said.stderr.contains("second try"), "{}", said.stderr);
    assert_eq!([world.packet("a").verdicts(), world.packet("b").verdicts()], [[], []]);
}
