//! The host's error type. A failing check or a bad worker is a finding, not an error.

use std::fmt::Display;
use std::io;

use camino::Utf8PathBuf;
use dualloop_core::text::diagnostic::Diagnostics;
use dualloop_gates::check::Unverifiable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A plan or settings file is wrong.
    #[error("{0}")]
    Input(#[from] Diagnostics),
    /// An argument is wrong, or names something that does not exist.
    #[error("{0}")]
    Usage(String),
    /// The settings are valid but cannot work, as when `setup` fails or an agent is missing.
    #[error("{0}")]
    Settings(String),
    /// The state of the user's repository is in the way, as with an unfinished rebase.
    #[error("{0}")]
    Repository(String),
    /// The machine lacks something, such as a program, a login or a free lock.
    #[error("{0}")]
    Environment(String),
    /// A check is broken on the base commit, so it cannot judge any work until the user or a packet
    /// has fixed it.
    #[error("{0}")]
    BrokenBase(String),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("`git {command}` failed: {stderr}")]
    Git { command: String, stderr: String },
    /// The journal or another SQLite file cannot be used.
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
    /// A node failed to carry out a request. Another node may succeed.
    #[error("{0}")]
    Node(crate::sys::node_fault::NodeFault),
    /// The session is ending, and this work is left for the next.
    #[error("it was cancelled")]
    Cancelled,
    #[error("{0} could not go on. This is a bug in dualloop.")]
    Bug(String),
}

impl Error {
    /// Whether the user has to change something before trying again. The message says what.
    pub fn needs_user(&self) -> bool {
        match self {
            Self::Input(_)
            | Self::Usage(_)
            | Self::Settings(_)
            | Self::Repository(_)
            | Self::Environment(_)
            | Self::BrokenBase(_) => true,
            Self::Io { .. }
            | Self::Git { .. }
            | Self::Store(_)
            | Self::DiskFull(_)
            | Self::Server(_)
            | Self::Node(_)
            | Self::Cancelled
            | Self::Bug(_) => false,
        }
    }

    /// The message, for the variants that hold only a message for the user.
    pub(crate) fn message_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Usage(message)
            | Self::Settings(message)
            | Self::Repository(message)
            | Self::Environment(message)
            | Self::BrokenBase(message) => Some(message),
            Self::Input(_)
            | Self::Io { .. }
            | Self::Git { .. }
            | Self::Store(_)
            | Self::DiskFull(_)
            | Self::Server(_)
            | Self::Node(_)
            | Self::Cancelled
            | Self::Bug(_) => None,
        }
    }
}

impl From<Unverifiable> for Error {
    fn from(cause: Unverifiable) -> Self {
        match cause {
            Unverifiable::SetUpFailed(message) => Self::Settings(message),
            Unverifiable::BrokenBase(message) => Self::BrokenBase(message),
            Unverifiable::TurnedRed(message) => Self::Environment(message),
        }
    }
}

pub(crate) trait Doing<T> {
    /// Converts an I/O error, adding the action that failed, as in `.doing("read", path)`.
    fn doing(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { action: format!("{verb} {object}"), source })
    }
}
