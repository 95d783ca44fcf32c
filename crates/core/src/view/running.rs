//! A command that is running in one of the checkouts.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::schema_types::Time;
use crate::text::duration::format_duration;
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunningCommand {
    /// A hidden check is given by its name.
    pub command: String,
    /// Whom it runs for: the ids of packets, or words such as `the base`.
    pub purpose: String,
    /// Where it runs, such as `slot 2` or `checkout 1 of north`.
    pub place: String,
    #[schemars(with = "Time")]
    pub started: Timestamp,
}

impl RunningCommand {
    /// How long it has run, in whole seconds.
    pub fn age(&self, now: Timestamp) -> Duration {
        Duration::from_secs(now.duration_since(self.started).as_secs().try_into().unwrap_or(0))
    }

    /// As in "`pytest` for a, b in checkout 2, 1m 5s so far".
    pub fn describe(&self, now: Timestamp) -> String {
        let Self { command, purpose, place, .. } = self;
        let age = format_duration(self.age(now));
        format!("{} for {purpose} in {place}, {age} so far", quoted(command))
    }
}
