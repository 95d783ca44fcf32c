//! The only place that starts a child. `docs/architecture.md` describes the mechanism.
//!
//! Workers and checks are not trusted to end, so they run under a shim: a [`Job`] outlives the
//! supervisor, and a command given to [`run`] ends with it. Trusted tools such as git need no
//! shim, and go through [`capture`] or a [`Coprocess`].

mod badge;
mod browser;
mod capture;
mod detached;
mod feed;
mod folder;
mod inherit;
mod interlude;
mod job;
mod launch;
mod log;
mod mark;
mod peer;
mod pipe;
mod platform;
mod shim;
mod spec;
mod stall;
mod stopwatch;
mod strays;
mod tether;
mod tool;
mod tree;

pub use badge::Badge;
pub use browser::open_in_browser;
pub(crate) use detached::Detached;
pub use detached::detach_main;
pub(crate) use feed::feed;
pub use interlude::{Interlude, flag_stop_signals};
pub use job::{Job, Status};
pub use launch::use_shim_at;
pub use log::Follower;
pub(crate) use peer::Peer;
pub(crate) use platform::{own_program, sandbox};
pub use shim::shim_main;
pub use spec::{Exit, Outcome, Spec};
pub(crate) use stall::LINGER;
pub use strays::Strays;
pub use tether::{Cancel, Finished, run};
pub use tool::{Coprocess, capture};
