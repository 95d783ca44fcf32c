//! dualloop's decision logic. Internal: it has no stable API.
//!
//! Nothing here touches a file, a process, the clock or a random number, and every map is ordered.
//! The same inputs therefore always lead to the same decisions.

pub mod action;
pub mod base;
pub mod commit;
pub mod config;
pub mod github;
pub mod improve;
pub mod learning;
pub mod list;
pub mod plan;
pub mod result;
pub mod run;
pub mod task;
pub mod text;
pub mod view;
