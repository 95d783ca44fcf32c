//! How a command ended.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Stalled,
    /// It was stopped on request: by the supervisor, or by the system as it shut down.
    Cancelled,
    /// The command never ran, for this reason.
    NotStarted(String),
}
