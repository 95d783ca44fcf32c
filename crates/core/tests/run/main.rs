//! The state machine as a whole, driven through its public interface.
#![cfg(test)]

mod broken_base;
mod placing;
mod queries;
mod rig;
mod simulation;
mod stories;
mod texts;
