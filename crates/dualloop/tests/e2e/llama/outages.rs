//! Servers that cannot be used, which is no fault of the packet.

use dualloop_core::config::AgentDefinition;
use dualloop_host::agent::llama::probe;
use serde_json::json;

use super::mock::{KEY, Kind, Mock, refusal};
use super::{RUN, run, with_key, world_with};
use crate::harness::{World, assert_mentions, eventually};

#[track_caller]
fn assert_pauses(world: &World, phrases: &[&str]) {
    let running = world.spawn(&with_key(RUN));
    let reason = eventually("the pause", || world.status().packets.pop()?.reason);
    world.dualloop("stop").exits(0);
    running.wait().exits(130);
    assert_mentions(&reason, phrases);
    assert_eq!(world.packet("a").attempts, 0);
}

#[test]
fn a_missing_or_refused_key_waits_for_the_user_and_is_not_repeated() {
    let (world, _mock) = world_with(Kind::Other, []);
    world.run("").exits(3).says(&["MODEL_KEY", "holds no key"]);
    let refused = world.spawn("MODEL_KEY=a-mistaken-key exec dualloop resume").wait();
    refused.exits(3).says(&["401", "Incorrect key [the key]"]);
    assert_eq!(world.packet("a").attempts, 0);
}

#[test]
fn an_error_within_a_success_pauses_the_agent() {
    let limited = (200, json!({"error": {"code": 429, "message": "Busy upstream"}}));
    let (world, _mock) = world_with(Kind::Other, vec![limited; 9]);
    assert_pauses(&world, &["Busy upstream"]);
}

#[test]
fn a_busy_or_loading_server_pauses_the_agent() {
    for (status, message) in [(429, "Slow down"), (503, "Loading model")] {
        let (world, _mock) = world_with(Kind::Other, vec![refusal(status, message); 9]);
        assert_pauses(&world, &[message]);
    }
}

#[test]
fn a_server_that_is_down_pauses_an_agent_of_any_name() {
    // This end of a connection holds its port, and accepts nothing there.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let world = World::new();
    let address = held.local_addr().unwrap();
    world.settings(&format!("agent = 'mine'\n[agents.mine]\nurl = 'http://{address}'"));
    world.plan([super::fixing()]);
    assert_pauses(&world, &["mine is unavailable", "start the server"]);
}

#[test]
fn a_packet_that_is_too_long_for_the_model_fails() {
    let (world, _mock) = world_with(Kind::Other, [refusal(400, "exceeds the context size")]);
    run(&world, 1);
    assert_mentions(&world.packet("a").findings[0].message, &["context size"]);
}

#[test]
fn a_probe_describes_the_server_and_calls_no_model() {
    let mock = Mock::start(Kind::LlamaCpp { tools: true, context: 8000 }, []);
    let mut definition = AgentDefinition { url: Some(mock.url.clone()), ..Default::default() };
    assert_mentions(&probe(&definition).unwrap_err(), &["401", "`key_env` is not set"]);
    definition.key_env = Some("MODEL_KEY".into());
    definition.env.insert("MODEL_KEY".into(), KEY.into());
    assert_mentions(&probe(&definition).unwrap(), &["tiny", "8000 tokens", "tool calls"]);
    assert!(mock.requests().is_empty());
}
