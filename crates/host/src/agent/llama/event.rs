//! The events that the inner loop sends to the supervisor, one line of JSON each.

use std::fmt::Display;
use std::io::{self, Write};

use dualloop_core::base::agent::Usage;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum LlamaEvent {
    Doing {
        text: String,
    },
    /// The usage of one request.
    Used(Usage),
    Finished {
        text: String,
    },
    Failed(LlamaFailure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LlamaFailure {
    pub cause: FailureCause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureCause {
    /// The URL is malformed, its certificate is not trusted, or it has no such API. Retrying cannot
    /// help.
    Address,
    Key,
    Credit,
    /// No such model, or no such API at that address.
    Model,
    LimitUntil(Timestamp),
    /// The server is down, loading, overloaded or rate-limiting.
    Service,
    TooLong,
    /// The server refuses a request that offers tools.
    NoTools,
    /// The call has spent its budget.
    Budget,
    Other,
}

impl LlamaEvent {
    pub(super) fn doing(text: impl Into<String>) {
        Self::Doing { text: text.into() }.emit();
    }

    /// Prints the event. A write error is ignored: only the shim reads this output, and if it is
    /// gone there is nobody to report to.
    pub(super) fn emit(&self) {
        if let Ok(line) = serde_json::to_string(self) {
            _ = writeln!(io::stdout(), "{line}");
        }
    }
}

impl LlamaFailure {
    pub(super) fn new(cause: FailureCause, message: impl Display) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub(super) fn other(message: impl Display) -> Self {
        Self::new(FailureCause::Other, message)
    }
}
