//! What is taken out of a change, or refused, before it is verified.

pub mod hooks;
pub mod junk;
pub mod scope;
