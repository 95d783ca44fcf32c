//! Support for `improve`, which tests one change to the guidance by replaying past packets.

mod past;
mod trial;

pub use self::past::{PastPacket, sample, trouble};
pub use self::trial::{Comparison, Pair, ReplayResult, Side, TrialVerdict};
