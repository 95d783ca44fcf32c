//! End-to-end tests: the real binary, real git, and workers that follow a script.
//!
//! Each file tests one behaviour. [`harness`] shows how to write a test.

#![cfg(target_os = "linux")]
#![allow(clippy::print_stderr, clippy::unwrap_used)]

mod harness;

mod actions;
mod adapters;
mod agent_control;
mod agy;
mod ask;
mod bad_input;
mod bridge;
mod broken_base;
mod checklists;
mod checkout_isolation;
mod cleaning;
mod concurrent_git;
mod corrections;
mod crashes;
mod daemon;
mod damaged_databases;
mod delegating;
mod diff_checks;
mod doctor;
mod edited_branch;
mod environment_failures;
mod file_kinds;
mod full_disk;
mod gates;
mod generated_files;
mod github;
mod guarantee;
mod hooks;
mod improving;
mod integration;
mod landing;
mod learning;
mod limits;
mod llama;
mod manual;
mod misbehaving_processes;
mod moved_repository;
mod nodes;
mod notifying;
mod planning;
mod provisioning;
mod questions;
mod real_agents;
mod real_tools;
mod released;
mod replanning;
mod repositories;
mod results;
mod reverting;
mod reviewing;
mod run_files;
mod sandbox;
mod sandbox_secrets;
mod scripting;
mod secrets;
mod show;
mod signals;
mod signing;
mod spending;
mod stale_output;
mod stopping;
mod submodules;
mod sweeps;
mod tasks;
mod test_gates;
mod ticking;
mod users_files;
mod watching;
