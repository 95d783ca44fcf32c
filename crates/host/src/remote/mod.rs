//! Slots on other machines, over NATS JetStream. `docs/machines.md` describes it.
//!
//! A supervisor puts orders in a node's queue, and the node stores an answer to each. Every order is
//! safe to repeat, and an answer counts only for the order whose name it bears.

mod access;
mod fleet;
mod link;
pub mod node;
mod node_list;
mod slot;
mod supply;
mod transfer;
mod watchdog;
mod wire;

use std::hash::{BuildHasher, RandomState};

use camino::Utf8Path;
use dualloop_core::base::node::Node;
use dualloop_core::config::Remote;

pub(crate) use self::fleet::Fleet;
use self::link::Link;
pub(crate) use self::slot::RemoteSlot;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
pub use crate::sys::node_fault::NodeFault;

/// Orders hold our own types, so both ends must be the same release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The nodes that the server has heard from lately. Relative paths start at `root`.
pub fn nodes(remote: &Remote, root: &Utf8Path) -> Result<Vec<Node>> {
    let announcements = Link::connect(remote, root)?.announcements()?;
    Ok(announcements.into_iter().map(|announcement| announcement.as_seen_by(None)).collect())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A word that no other call returns, on this machine or another.
fn fresh_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(jiff::Timestamp::now()))
}

/// A word that is made with this file. With a copy that serves another `place`, it is another.
fn identity_in(file: &Utf8Path, place: &Utf8Path) -> Result<String> {
    if !files::exists(file) {
        files::replace(file, fresh_name())?;
    }
    let word = std::fs::read_to_string(file).doing("read", file)?;
    Ok(dualloop_core::base::id::digest(format!("{word} {place} {}", host_name())))
}
