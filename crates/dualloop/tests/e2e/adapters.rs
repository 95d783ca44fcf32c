//! The built-in agents, simulated by a stand-in that prints recorded output of the real CLIs.

use jiff::{SignedDuration, Timestamp};

use crate::harness::{Gate, State, World, assert_mentions, eventually, packet};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/tests/samples");
const CLAUDE_SESSION: &str = "841464b4-4704-4b45-8f38-ab0ccda2b83b";
const CODEX_THREAD: &str = "01a2ac28-0073-77f0-9fca-db8b2a5b25c8";

fn world_with(cli: &str) -> World {
    let world = World::new();
    world.stand_in_for(cli);
    world
}

/// A script that prints a sample, after a `sed` edit.
pub fn replay(sample: &str, edit: &str) -> String {
    format!("sed '{edit}' '{SAMPLES}/{sample}.jsonl'")
}

/// Runs a packet that fails its check, and then passes it. `later` turns the sample into the
/// conversation's second turn.
fn run_with_a_correction(world: &World, agent: &str, sample: &str, later: &str) {
    world.plan([packet("a").check("test -s a.txt").does([
        &format!("touch a.txt; {}", replay(sample, "")),
        &format!("echo a > a.txt; {}", replay(sample, later)),
    ])]);
    world.run(&format!("--agent {agent}")).exits(0);
}

#[track_caller]
fn assert_continued(world: &World, resumption: &str) {
    let [task, correction] = &world.dispatches("a")[..] else { panic!("expected two dispatches") };
    assert!(!task.arguments.contains("resume"), "{}", task.arguments);
    assert_mentions(&correction.arguments, &[resumption]);
    assert_eq!((&task.input, &correction.input), (&task.packet, &correction.packet));
}

#[track_caller]
fn assert_charged(world: &World, tokens: (u64, u64), dollars: f64) {
    let packet = world.packet("a");
    assert_eq!((packet.input_tokens, packet.output_tokens), tokens);
    let cost = world.status().cost_usd.unwrap();
    assert!((cost - dollars).abs() < 1e-9, "it cost {cost}");
}

#[test]
fn claude_is_corrected_in_the_same_conversation_and_charged_once() {
    let world = world_with("claude");
    let running_total = r#"s/"total_cost_usd":0.0008/"total_cost_usd":0.0016/"#;
    run_with_a_correction(&world, "claude", "claude-ok", running_total);

    assert_continued(&world, &format!("--resume {CLAUDE_SESSION}"));
    assert_charged(&world, (400, 80), 0.0016);
}

#[test]
fn codex_is_corrected_in_the_same_conversation_and_charged_once() {
    let world = world_with("codex");
    let running_totals = r#"s/_tokens":200/_tokens":400/; s/_tokens":40,"reas/_tokens":80,"reas/"#;
    run_with_a_correction(&world, "codex:gpt-6-sol", "codex-ok", running_totals);

    assert_continued(&world, &format!("--model gpt-6-sol resume {CODEX_THREAD}"));
    assert_charged(&world, (400, 80), (400.0 * 2.0 + 80.0 * 10.0) / 1e6);
}

#[test]
fn gemini_is_corrected_in_the_same_conversation() {
    let world = world_with("gemini");
    run_with_a_correction(&world, "gemini", "gemini-ok", "");

    assert_continued(&world, "--resume 1e4c1d48-369a-4dc0-a17a-357d7963356e");
    assert_eq!((world.packet("a").input_tokens, world.packet("a").output_tokens), (400, 80));
}

#[test]
fn a_copilot_that_is_adopted_and_killed_is_continued_under_the_id_that_it_was_given() {
    let world = world_with("copilot");
    let usage =
        format!(r#"cp '{SAMPLES}/copilot-usage-second.json' "${{DUALLOOP_RESULT%/*}}/usage.json""#);
    world.plan([packet("a").does([
        &format!("announce working; await go; {}; exit 137", replay("copilot-ok", "5q")),
        &format!("touch a.txt; {usage}; {}", replay("copilot-ok", "")),
    ])]);
    let run = world.start_run("--agent copilot");
    world.await_event("working");
    run.kill();
    world.announce("go");
    world.dualloop("resume").exits(0);

    let first = &world.dispatches("a")[0].arguments;
    let (_, id) = first.split_once("--session-id ").unwrap();
    assert_continued(&world, &format!("--resume={id}"));
    assert_charged(&world, (400, 80), 0.8);
}

#[test]
fn the_next_agent_on_the_ladder_does_not_resume_anothers_conversation() {
    let world = world_with("claude");
    world.stand_in_for("codex");
    world.settings("agent = ['claude', 'codex']\nattempts = 1");
    let work = format!("touch a.txt; {}", replay("codex-ok", ""));
    world.plan([packet("a").does([&replay("claude-ok", ""), &work])]);
    world.run("").exits(0);

    let arguments = &world.dispatches("a")[1].arguments;
    assert!(arguments.starts_with("exec") && !arguments.contains("resume"), "{arguments}");
}

#[test]
fn a_forgotten_conversation_starts_anew_at_no_cost() {
    let world = world_with("claude");
    world.plan([packet("a").does([
        &replay("claude-ok", ""),
        &format!("{}; exit 1", replay("claude-unknown-id", "")),
        &format!("touch a.txt; {}", replay("claude-write", "")),
    ])]);
    world.run("--agent claude").exits(0);

    assert!(!world.dispatches("a")[2].arguments.contains("--resume"));
    assert_eq!(world.packet("a").attempts, 2);
    let rejected: Vec<_> = world.packet("a").findings.iter().map(|f| (f.attempt, f.gate)).collect();
    assert_eq!(rejected, [(1, Gate::Worker)]);
}

#[test]
fn a_lost_login_waits_for_the_user_and_spends_no_attempt() {
    for (cli, remedy) in [("claude", "claude auth login"), ("codex", "codex login")] {
        let world = world_with(cli);
        world.settings(&format!("agent = '{cli}'\nattempts = 1"));
        world.plan([packet("a").does([
            &format!("{}; exit 1", replay(&format!("{cli}-logged-out"), "")),
            &format!("touch a.txt; {}", replay(&format!("{cli}-ok"), "")),
        ])]);
        world.run("").exits(3).says(&[remedy]);
        let waiting = world.packet("a");
        assert_eq!((waiting.state, waiting.attempts), (State::AwaitingInput, 0));
        assert_eq!(waiting.findings, []);

        world.dualloop("resume").exits(0);
        assert_eq!(world.packet("a").attempts, 1);
    }
}

#[test]
fn a_usage_limit_pauses_that_agent_alone_until_its_reset() {
    let reset = Timestamp::now() + SignedDuration::from_hours(72);
    let claude_reset = format!("s/1798191924/{}/g", reset.as_second());
    let codex_reset = format!("s/Dec 28th, 2026/{}/", reset.strftime("%b %-d, %Y"));
    for (cli, limited) in [
        ("claude", replay("claude-quota", &claude_reset)),
        ("codex", replay("codex-quota-days", &codex_reset)),
    ] {
        let world = world_with(cli);
        world.plan([
            packet("a").with("agent", cli).does([&format!("{limited}; exit 1")]),
            packet("b"),
        ]);
        let run = world.start_run("--slots 1");
        world.await_state("b", State::Done);
        let reason = eventually("the pause", || world.packet("a").reason);
        assert_mentions(&reason, &["limit", &reset.strftime("%Y-%m-%d").to_string()]);
        world.dualloop("stop").exits(0);
        run.wait().exits(130);

        assert_eq!((world.packet("a").attempts, world.dispatches("a").len()), (0, 1));
    }
}
