//! A throwaway machine for each test, on which no real agent can be reached.
//!
//! ```ignore
//! let world = World::new();
//! let scripts = ["echo no >a.txt", "echo right >a.txt"];
//! world.plan([packet("a").check("grep right a.txt").does(scripts)]);
//! world.run("").exits(0);
//! assert_eq!(world.packet("a").attempts, 2);
//! ```
//!
//! Commands are shell lines, as a user types them. Workers, checks and tests synchronise through
//! events: scripts `announce` and `await` them (see `bin/`), as do [`World::announce`] and
//! [`World::await_event`]. A test fails if it leaves a process behind, and keeps its folder if it
//! fails.

mod agent;
mod browser;
mod cluster;
mod command;
mod dashboard;
#[path = "../../default_signals/mod.rs"]
mod default_signals;
mod leftovers;
mod plan;
mod ports;
mod programs;
mod rng;
mod status;
mod tiers;
mod world;

use std::thread;
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use command::Running;
pub use dashboard::Dashboard;
pub use plan::{Packet, held, packet};
pub use programs::skip_test;
pub use rng::Rng;
pub use status::{Gate, Severity, State};
pub use tiers::{Tier, has_landlock, in_each_tier};
pub use world::World;

/// The limit on any wait. Only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls `probe` until it returns a value, and panics after the timeout.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(answer) = within(TIMEOUT, probe) else { panic!("waited in vain for {what}") };
    answer
}

fn within<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let answer = probe();
        if answer.is_some() || began.elapsed() > limit {
            return answer;
        }
        thread::sleep((began.elapsed() / 10).min(Duration::from_millis(50)));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is missing from:\n{text}");
    }
}
