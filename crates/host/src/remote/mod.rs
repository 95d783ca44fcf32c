//! Slots on other machines, over NATS JetStream. `docs/machines.md` describes it.
//!
//! A supervisor puts requests in a node's queue, and the node stores an answer to each. Every
//! request is safe to repeat, and an answer counts only for the request with the same address. In
//! the names of streams and subjects, requests are called orders and progress updates are called
//! news.

mod access;
mod fleet;
mod link;
pub mod node;
mod node_list;
mod repo_sync;
mod slot;
mod transfer;
mod trusted;
mod watchdog;
mod wire;

use std::hash::{BuildHasher, RandomState};

use camino::Utf8Path;
use dualloop_core::base::node::Node;
use dualloop_core::config::Remote;

pub(crate) use self::fleet::Fleet;
use self::link::Link;
pub(crate) use self::slot::RemoteSlot;
pub(crate) use self::trusted::Trusted;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
pub use crate::sys::node_fault::NodeFault;

/// This release. Requests contain our own types, so both ends must run the same one.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The nodes that the server has heard from lately. Relative paths start at `root`.
pub fn nodes(remote: &Remote, root: &Utf8Path) -> Result<Vec<Node>> {
    let announcements = Link::connect(remote, root)?.announcements()?;
    Ok(announcements.into_iter().map(|announcement| announcement.as_seen_by(None)).collect())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Returns an id that no other call returns, on this machine or another.
fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(jiff::Timestamp::now()))
}

/// Returns a stable id, derived from a random one in `file`, which is created if needed. A copy of
/// the file gives a different id for another `place` or host.
fn persistent_id(file: &Utf8Path, place: &Utf8Path) -> Result<String> {
    if !files::exists(file) {
        files::replace(file, random_id())?;
    }
    let seed = std::fs::read_to_string(file).doing("read", file)?;
    Ok(dualloop_core::base::id::digest(format!("{seed} {place} {}", host_name())))
}
