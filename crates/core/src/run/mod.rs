//! The state machine of a run: its events, its state, its decisions and the effects that it wants.

pub(crate) mod broken_base;
pub(crate) mod budget;
pub(crate) mod consult;
pub mod decide;
pub(crate) mod dispatch;
pub mod effect;
pub mod event;
pub mod grant;
pub mod guidance;
pub mod kind;
pub mod placement;
pub mod prompt;
pub mod proposal;
pub mod query;
pub mod queue;
pub mod replan;
pub(crate) mod review;
pub mod state;
