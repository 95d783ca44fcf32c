//! Checks the manual against the program: README.md, CONTRIBUTING.md and every page of docs/.
//!
//! Its command lines are checked in `src/cli/manual_tests.rs`, which can use the argument parser.

mod blocks;
mod getting_started;
mod links;
mod pages;
mod sources;
mod transcripts;
