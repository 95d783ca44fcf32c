//! The part of dualloop that acts. Internal: it has no stable API.
//!
//! It runs git, agents and checks, and reports what happened as events. It never prints, and it
//! leaves policy to `dualloop_core`.

pub mod actions;
mod activity;
pub mod agent;
mod attempt;
mod checkout;
pub mod daemon;
mod disk;
pub mod doctor;
mod error;
mod failpoint;
mod files;
pub mod frozen;
mod git;
pub mod github;
mod hooks;
pub mod improve;
pub mod inbox;
pub mod init;
pub mod input;
pub mod insider;
mod journal;
mod land;
pub mod layout;
pub mod learning;
pub mod llama;
pub mod lock;
pub mod notify;
pub mod overview;
mod places;
pub mod plans;
pub mod process;
mod reconcile;
mod records;
pub mod remote;
pub mod runs;
mod sandbox;
mod secrets;
pub mod steer;
mod store;
pub mod supervisor;
mod survey;
pub mod tasks;
pub mod tidy;
mod verify;
pub mod watch;
mod workshop;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::activity::{Activities, Bulletin, BusySlot};
pub use self::error::{Error, Result};
pub use self::git::Repo;

/// A panic in one effect ends the session in good order, so the others need not panic too.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
