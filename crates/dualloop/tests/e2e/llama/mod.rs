//! The inner loop that dualloop supplies for a model's server.

mod endpoints;
mod mock;
mod outages;
mod real;
mod rewrites;
mod tools;

use self::mock::{Answer, KEY, Kind, Mock};
use crate::harness::{Packet, World, packet};

const RUN: &str = "dualloop run ../plan.toml";

/// Makes `llama` at this URL the world's agent, with one attempt.
fn point_at(world: &World, url: &str) {
    let agent = format!("[agents.llama]\nurl = '{url}'\nkey_env = 'MODEL_KEY'");
    world.settings(&format!("agent = 'llama'\nattempts = 1\n{agent}"));
}

fn with_key(command: &str) -> String {
    format!("MODEL_KEY={KEY} exec {command}")
}

/// A packet whose check passes once `a.txt` says "right".
fn fixing() -> Packet {
    packet("a").check("cat a.txt; grep -q right a.txt")
}

fn world_with(kind: Kind, answers: impl IntoIterator<Item = Answer>) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::start(kind, answers));
    world.commit("echo wrong > a.txt");
    point_at(&world, &mock.url);
    world.plan([fixing()]);
    (world, mock)
}

#[track_caller]
fn run(world: &World, code: i32) {
    world.spawn(&with_key(RUN)).wait().exits(code);
}
