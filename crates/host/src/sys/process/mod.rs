//! The only place that starts a child. `docs/architecture.md` describes the mechanism.
//!
//! Workers and checks are not trusted to end, so they run under a shim: a [`Job`] outlives the
//! supervisor, and a command given to [`run`] ends with it. Trusted tools such as git need no
//! shim, and go through [`capture`] or a [`Coprocess`].

mod attached;
mod browser;
mod cancel;
mod capture;
mod descendants;
mod detached;
mod family;
mod folder;
mod handover;
mod inherit;
mod input;
mod job;
mod launch;
mod log;
mod mark;
mod namespace;
mod orphan_lock;
mod peer;
mod pipe;
mod piped;
mod platform;
mod run_tag;
mod shim;
mod spec;
mod stall;
mod start;
mod stopwatch;
mod tool;
mod tree;
mod write_back;

pub use self::attached::{Finished, Services, run};
pub use self::browser::open_in_browser;
pub use self::cancel::Cancel;
pub(crate) use self::detached::Detached;
pub use self::detached::detach_main;
pub use self::handover::{TerminalHandover, flag_stop_signals};
pub(crate) use self::input::run_with_input;
pub use self::job::{Job, JobStatus};
pub use self::launch::use_shim_at;
pub use self::log::Follower;
pub use self::namespace::{Mount, Namespace, Overlay};
pub use self::orphan_lock::OrphanLock;
pub(crate) use self::peer::Peer;
pub(crate) use self::piped::Piped;
pub(crate) use self::platform::{own_program, sandbox};
pub use self::run_tag::RunTag;
pub use self::shim::shim_main;
pub use self::spec::{Denial, Exit, JobOutcome, Permission, Spec};
pub(crate) use self::stall::LINGER;
pub use self::tool::{Coprocess, capture};
