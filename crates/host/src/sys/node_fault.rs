//! How a node can fail to do what it was asked.

use dualloop_core::base::agent::{Outage, OutageKind};
use dualloop_core::run::event::Ending;
use serde::{Deserialize, Serialize};

/// Why a request to a node failed. None of these is the packet's fault.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum NodeFault {
    /// The node died, stopped answering or is shutting down.
    #[error("{0}")]
    Gone(String),
    /// The node cannot serve this project until someone fixes it.
    #[error("{0}")]
    Unfit(String),
    /// The node failed in a way that may be temporary.
    #[error("{0}")]
    Trouble(String),
    #[error("it was cancelled")]
    Cancelled,
}

impl NodeFault {
    pub(crate) fn into_ending(self) -> Ending {
        let outage = |kind, message| Outage { kind, message, of_one_model: false };
        match self {
            Self::Gone(cause) => Ending::NodeLost { cause },
            Self::Unfit(message) => Ending::Unavailable(outage(OutageKind::NeedsUser, message)),
            Self::Trouble(message) => Ending::Unavailable(outage(OutageKind::Passing, message)),
            Self::Cancelled => Ending::Interrupted,
        }
    }
}
