//! The phases of a packet.

use crate::base::id::ObjectId;

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// It needs a worker.
    Queued,
    /// Its work passed the gates, and waits for a packet that it builds on to land again.
    Shelved,
    /// A worker is on it.
    Working,
    /// The gates are running on the worker's result.
    Verifying,
    /// It passed in its slot, and waits for the clean checkout.
    Integrating,
    /// Its attempt is over, and the next step is not yet decided.
    Returned,
    /// Its worker asked the user something.
    Waiting {
        question: String,
    },
    /// It waits for the planner or the council. `question` is set if its worker asked one.
    Consulting {
        question: Option<String>,
    },
    /// The planner has put other packets in its place.
    Replaced,
    /// On the run's branch, or, once merged, on the user's.
    Landed {
        commit: ObjectId,
        merged: bool,
    },
    /// It succeeded with nothing to land.
    Concluded,
    Failed {
        reason: String,
    },
    Skipped {
        reason: String,
    },
}

impl Phase {
    /// Whether the supervisor is working on it.
    pub fn is_active(&self) -> bool {
        matches!(self, Self::Working | Self::Verifying | Self::Integrating | Self::Returned)
    }

    /// Whether it waits to be scheduled.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Queued | Self::Shelved)
    }

    pub fn is_landed(&self) -> bool {
        matches!(self, Self::Landed { .. })
    }

    /// The commit that holds its work, once it has landed.
    pub fn commit(&self) -> Option<&ObjectId> {
        if let Self::Landed { commit, .. } = self { Some(commit) } else { None }
    }

    /// Whether it failed or was skipped.
    pub fn is_given_up(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Skipped { .. })
    }

    pub fn is_open(&self) -> bool {
        match self {
            Self::Queued
            | Self::Shelved
            | Self::Working
            | Self::Verifying
            | Self::Integrating
            | Self::Returned
            | Self::Waiting { .. }
            | Self::Consulting { .. } => true,
            Self::Replaced
            | Self::Landed { .. }
            | Self::Concluded
            | Self::Failed { .. }
            | Self::Skipped { .. } => false,
        }
    }

    /// What its worker asked, while the user can still answer.
    pub fn question(&self) -> Option<&str> {
        match self {
            Self::Waiting { question } | Self::Consulting { question: Some(question) } => {
                Some(question)
            }
            Self::Queued
            | Self::Shelved
            | Self::Working
            | Self::Verifying
            | Self::Integrating
            | Self::Returned
            | Self::Consulting { question: None }
            | Self::Replaced
            | Self::Landed { .. }
            | Self::Concluded
            | Self::Failed { .. }
            | Self::Skipped { .. } => None,
        }
    }
}
