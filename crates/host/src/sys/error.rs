//! What can go wrong on the machine. A failing check or a bad worker is a finding, not an error.

use std::fmt::Display;
use std::io;

use camino::Utf8PathBuf;
use dualloop_core::text::diagnostic::Diagnostics;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A plan or settings file is wrong.
    #[error("{0}")]
    Input(#[from] Diagnostics),
    /// The user has to change something first. The text says what.
    #[error("{0}")]
    SetUp(String),
    /// A check can say nothing about any work, until the user or a packet has fixed it.
    #[error("{0}")]
    BrokenBase(String),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("`git {command}` failed: {stderr}")]
    Git { command: String, stderr: String },
    /// The journal, or one of the other SQLite files.
    #[error("{0}")]
    Store(crate::sys::sqlite::StoreError),
    #[error(
        "the disk that holds {0} is full. No work is lost and no attempt is spent. \
         Make room there, then go on with `dualloop resume`."
    )]
    DiskFull(Utf8PathBuf),
    /// The NATS server cannot be used.
    #[error("{0}")]
    Server(String),
    /// A node did not do as it was asked. Another may.
    #[error("{0}")]
    Node(crate::sys::node_fault::NodeFault),
    /// The session is ending, and this work is left for the next.
    #[error("it was cancelled")]
    Cancelled,
    #[error("{0} could not go on. This is a bug in dualloop.")]
    Bug(String),
}

pub(crate) trait Doing<T> {
    /// Says what was being done, as in `.doing("read", path)`.
    fn doing(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { action: format!("{verb} {object}"), source })
    }
}
