//! Verification: [`verify`] takes a change and what is required of it, and returns a report.
//! Internal: it has no stable API.
//!
//! It knows no packet, worker or journal, and touches no file or process. Git and the checks are
//! reached through a [`CheckRunner`].

pub mod blame;
pub mod build;
pub mod change;
mod cheats;
pub mod check;
mod clean;
pub mod cleanup;
pub mod gate;
pub mod reports;
mod requirements;
mod runner;
pub mod secrets;
pub mod syntax;
pub mod tamper;
pub mod test_side;

pub use self::change::Change;
pub use self::clean::{baseline, recall_or_run_baseline, remember_passes};
pub use self::gate::{Report, verify};
pub use self::requirements::{Purpose, Requirements, Retry, Stage};
pub use self::runner::{CheckRunner, Place};
