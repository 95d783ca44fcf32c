//! Runs checks and hooks.

pub(crate) mod hooks;
pub(crate) mod secrets;
pub(crate) mod verify;
pub(crate) mod workshop;
