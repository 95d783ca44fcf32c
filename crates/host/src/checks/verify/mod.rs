//! Verification, in two places: the slot, for quick feedback, and the clean checkout, which decides.

mod answer;
mod base;
mod clean;
mod failure;
mod gates;
mod guard;
mod judge;
mod ran;
mod slot;
mod suite;

pub(crate) use self::answer::verify_answer;
pub(crate) use self::clean::CleanCheckout;
pub(crate) use self::failure::Failure;
pub(crate) use self::judge::Judged;
pub(crate) use self::ran::{CommandOutput, Interference};
pub(crate) use self::slot::{Slot, audit};
pub(crate) use self::suite::Suite;
