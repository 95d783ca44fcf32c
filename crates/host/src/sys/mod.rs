//! The operating system: files, processes, SQLite, and the errors that they cause.

pub(crate) mod disk;
pub(crate) mod error;
pub(crate) mod failpoint;
pub(crate) mod files;
pub(crate) mod node_fault;
pub(crate) mod places;
pub mod process;
pub(crate) mod sqlite;
pub(crate) mod sync;
