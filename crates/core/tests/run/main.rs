//! The state machine as a whole, driven through its public interface.
#![cfg(test)]

mod broken_base;
mod harness;
mod placement;
mod queries;
mod simulation;
mod stories;
mod texts;
