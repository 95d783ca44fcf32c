//! What the loop tells the supervisor, one line of JSON at a time.

use std::fmt::Display;
use std::io::{self, Write};

use dualloop_core::base::agent::Usage;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Doing {
        text: String,
    },
    /// By one request.
    Used(Usage),
    Finished {
        text: String,
    },
    Failed(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// Asking again cannot help: it is malformed, is not trusted, or has no such API.
    Address,
    Key,
    Credit,
    /// No such model, or no such API at that address.
    Model,
    LimitUntil(Timestamp),
    /// Down, loading, overloaded or limiting its rate.
    Service,
    TooLong,
    /// It refuses a request that offers tools.
    NoTools,
    /// The call has spent what it was given.
    Budget,
    Other,
}

impl Event {
    pub(super) fn doing(text: impl Into<String>) {
        Self::Doing { text: text.into() }.emit();
    }

    /// Only the shim reads this, and if that is gone nobody is left to tell.
    pub(super) fn emit(&self) {
        if let Ok(line) = serde_json::to_string(self) {
            _ = writeln!(io::stdout(), "{line}");
        }
    }
}

impl Failure {
    pub(super) fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub(super) fn other(message: impl Display) -> Self {
        Self::new(Cause::Other, message)
    }
}
