//! The part of dualloop that does I/O. Internal: it has no stable API.
//!
//! It runs git, agents and checks, and reports what happened as events. It never prints, and it
//! leaves policy to `dualloop_core` and `dualloop_gates`.

pub mod agent;
mod attempt;
mod checkout;
mod checks;
pub mod features;
mod git;
mod queue;
pub mod remote;
pub mod runs;
mod sandbox;
pub mod services;
pub mod store;
pub mod supervisor;
pub mod sys;
mod worker;

pub use self::git::Repo;
pub use self::store::activity::{Activities, BusySlot, LiveStatus};
pub use self::sys::error::{Error, Result};
