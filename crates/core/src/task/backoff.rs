//! Exponential back-off for a task that keeps failing.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::id::PacketId;
use crate::config::schedule::local;
use crate::text::operand;

const FAILURES_TO_BACK_OFF: u32 = 3;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Backoff {
    /// The number of consecutive failures. Any other outcome resets it.
    pub failures: u32,
    #[schemars(with = "String")]
    pub until: Timestamp,
}

impl Backoff {
    /// Returns the back-off after that many failures, if one is due. `latest` is when the last of
    /// them began.
    pub fn after(failures: u32, latest: Timestamp) -> Option<Self> {
        let doublings = failures.checked_sub(FAILURES_TO_BACK_OFF)?;
        let pause = FIRST_PAUSE.saturating_mul(2_i32.saturating_pow(doublings)).min(LONGEST_PAUSE);
        Some(Self { failures, until: latest.checked_add(pause).ok()? })
    }

    /// Whether the back-off is in force. One that was computed by a clock far ahead of this one is
    /// not.
    pub fn holds_at(self, now: Timestamp) -> bool {
        now < self.until && self.until.duration_since(now) <= LONGEST_PAUSE
    }

    pub fn advice(self, task: &PacketId, zone: &TimeZone) -> String {
        let task = operand(task.as_str());
        format!(
            "It has failed {} times in a row, so the daemon skips it until {}. \
             See `dualloop task history {task}`; a `dualloop task run {task}` that works ends this.",
            self.failures,
            local(self.until, zone)
        )
    }
}
