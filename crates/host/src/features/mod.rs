//! What a run does besides landing work: actions, lessons, GitHub, notifications and records.

pub mod actions;
pub mod github;
pub mod lessons;
pub mod notify;
pub mod overview;
pub(crate) mod records;
pub mod tidy;
