//! The third loop: one change to the guidance, and what past packets say about it.

mod past;
mod trial;

pub use self::past::{Past, sample, trouble};
pub use self::trial::{Comparison, Pair, Side, Try, Verdict};
