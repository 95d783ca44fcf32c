//! Ports for servers that must be told which one to take.

use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};

static NEXT_PORT: AtomicU16 = AtomicU16::new(0);

/// A free port below the ephemeral range, so that nothing takes it before or between starts.
pub fn free_port() -> u16 {
    let first = 10_000 + (std::process::id() % 90) as u16 * 100;
    loop {
        let port = first + NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
