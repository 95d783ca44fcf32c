//! Agents that speak the Agent Client Protocol.

use crate::harness::{World, assert_mentions, has_landlock, packet};

/// A world whose agent runs this script for each prompt. See `harness/bin/acp-agent`.
fn world_with(turn: &str) -> World {
    let world = World::new();
    world.write("../control/turn", turn);
    world.settings("agent = 'mine'\nagents.mine.acp = ['acp-agent']");
    world.plan([packet("a").check("test $(grep -c . a.txt) = 2")]);
    world
}

#[test]
fn a_correction_continues_the_session_and_its_steps_and_cost_are_recorded() {
    let world = world_with(
        r#"echo x >> a.txt; say Wrote; cost='{"amount": '$(grep -c . a.txt)', "currency": "USD"}'
           update '{"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": '"$cost"'}'"#,
    );
    world.run("").exits(0);

    let received = world.read("../control/received");
    let counts = ["session/new", "session/load", "\"yes\""].map(|it| received.matches(it).count());
    assert_eq!((counts, world.status().cost_usd), ([1, 1, 2], Some(2.0)));
    let log = world.dualloop("log a").exits(0).says(&["Write it", "Wrote"]).stdout;
    assert!(!log.contains("Old history"), "{log}");
}

#[test]
fn a_reviewer_is_refused_a_write_whether_it_asks_or_not() {
    if !has_landlock() {
        return;
    }
    let world = world_with(
        r#"(echo >> a.txt) || announce denied
           [ "$DUALLOOP_ROLE" != reviewer ] || say '{\"status\": \"done\", \"findings\": []}'"#,
    );
    world.plan([packet("a").with("criteria", "It is there")]);
    world.run("").exits(0).says(&["approved"]);

    assert_mentions(&world.read("../control/received"), &["\"optionId\":\"no\""]);
    assert!(world.path("../control/events/denied").exists());
}

#[test]
fn a_missing_login_a_crash_and_an_unknown_model_spend_no_attempt() {
    let refuses = r#"send '"id": '$id', "error": {"code": -32000, "message": "Log in"}'; exit"#;
    for (turn, flags, reason) in [
        (refuses, "", "mine has no valid login (Log in)"),
        ("", "--agent mine:large", "mine cannot use that model"),
    ] {
        let world = world_with(turn);
        world.run(flags).exits(3).says(&[reason]);
        assert_eq!(world.packet("a").attempts, 0);
    }
    let world = world_with("");
    world.settings("agent = 'mine'\nagents.mine.acp = 'echo Error: no settings >&2'");
    world.run("").exits(3).says(&["mine could not start", "no settings", "`state`"]);
}
