//! The part of dualloop that decides. Internal: it has no stable API.
//!
//! Nothing here touches a file, a process, the clock or a random number, and every map is
//! ordered. The same facts therefore always lead to the same decisions.

pub mod action;
pub mod agent;
pub mod audit;
pub mod chart;
pub mod check;
pub mod commit;
pub mod config;
mod consult;
pub mod decide;
pub mod detect;
pub mod diagnostic;
mod dispatch;
pub mod duration;
pub mod effect;
pub mod encoding;
pub mod errand;
pub mod event;
pub mod excerpt;
pub mod finding;
pub mod github;
pub mod history;
pub mod id;
pub mod improve;
pub mod learning;
pub mod list;
pub mod models;
pub mod money;
pub mod node;
pub mod notification;
pub mod ownership;
pub mod path;
pub mod placement;
pub mod plan;
pub mod prompt;
pub mod proposal;
pub mod queue;
mod reader;
pub mod replan;
pub mod report;
mod review;
pub mod runners;
pub mod schema;
pub mod scope;
mod spelling;
pub mod spending;
pub mod state;
pub mod stream;
pub mod summary;
pub mod syntax;
pub mod task;
pub mod test_side;
pub mod text;
pub mod uncommitted;
pub mod view;
