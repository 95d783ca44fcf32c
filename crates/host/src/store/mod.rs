//! Storage on disk: its layout, the journal, the inbox and the user's input files.

pub(crate) mod activity;
pub mod inbox;
pub mod input;
pub(crate) mod journal;
pub mod layout;
pub mod lock;
mod machine;
pub mod plans;
pub(crate) mod project;
pub(crate) mod public;
pub(crate) mod run;
pub mod snapshot;
pub mod state_folder;
