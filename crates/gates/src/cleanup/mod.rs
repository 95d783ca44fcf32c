//! Rules for what is removed from a change, or rejected, before the change is verified.

pub mod hooks;
pub mod junk;
pub mod scope;
pub mod scratch;
