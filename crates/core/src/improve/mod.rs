//! Support for `improve`, which tests one change to the guidance by replaying past packets.

mod past;
mod trial;

pub use self::past::{Past, sample, trouble};
pub use self::trial::{Comparison, Pair, Side, Try, Verdict};
