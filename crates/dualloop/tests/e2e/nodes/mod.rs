//! Slots on other machines, through a real NATS server.

mod agents;
mod credentials;
#[cfg(target_os = "linux")]
mod network;
mod outages;
mod repositories;
mod security;
mod slots;
mod stalls;
mod trust;
mod trusted_checks;
mod watching;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::harness::World;

/// The node of each of the packet's dispatches.
fn nodes_of(world: &World, id: &str) -> Vec<String> {
    let node = |folder: &str| folder.split("/nodes/").nth(1)?.split('/').next().map(str::to_owned);
    world.dispatches(id).iter().map(|d| node(&d.folder).unwrap_or(d.folder.clone())).collect()
}

/// Sends a request to the test's server, and returns its reply.
fn request(port: u16, subject: &str, message: &str) -> String {
    let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let length = message.len();
    write!(connection, "SUB reply 1\r\nPUB {subject} reply {length}\r\n{message}\r\n").unwrap();
    let lines = BufReader::new(connection).lines().map(Result::unwrap);
    lines.skip_while(|line| !line.starts_with("MSG")).nth(1).unwrap()
}
