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

pub use self::badge::Badge;
pub use self::browser::open_in_browser;
pub(crate) use self::detached::Detached;
pub use self::detached::detach_main;
pub(crate) use self::feed::feed;
pub use self::interlude::{Interlude, flag_stop_signals};
pub use self::job::{Job, Status};
pub use self::launch::use_shim_at;
pub use self::log::Follower;
pub(crate) use self::peer::Peer;
pub(crate) use self::platform::{own_program, sandbox};
pub use self::shim::shim_main;
pub use self::spec::{Exit, Outcome, Spec};
pub(crate) use self::stall::LINGER;
pub use self::strays::Strays;
pub use self::tether::{Cancel, Finished, run};
pub use self::tool::{Coprocess, capture};
