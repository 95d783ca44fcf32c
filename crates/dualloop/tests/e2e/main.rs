//! dualloop as its user meets it: the real binary, real git, and workers that follow a script.
//!
//! Each file tells the stories of one behaviour. [`harness`] says how to write one.

#![cfg(target_os = "linux")]
#![allow(clippy::print_stderr, clippy::unwrap_used)]

mod harness;

mod actions;
mod adapters;
mod agy;
mod asking;
mod bad_input;
mod blame;
mod bridge;
mod broken_base;
mod changed_since;
mod checklists;
mod cleaning;
mod contents;
mod corrections;
mod crashes;
mod daemon;
mod damage;
mod delegating;
mod directing;
mod doctor;
mod editing;
mod full_disk;
mod gates;
mod github;
mod guarding;
mod hooks;
mod improving;
mod integration;
mod junk;
mod landing;
mod learning;
mod leftovers;
mod limits;
mod llama;
mod manual;
mod meanwhile;
mod moving;
mod nodes;
mod notifying;
mod planning;
mod promise;
mod provisioning;
mod real_agents;
mod real_tools;
mod records;
mod released;
mod replanning;
mod repositories;
mod results;
mod reverting;
mod reviewing;
mod sandbox;
mod scripting;
mod secrets;
mod showing;
mod signals;
mod signing;
mod spending;
mod stopping;
mod submodules;
mod sweeps;
mod tasks;
mod ticking;
mod users_files;
mod waiting;
mod watching;
mod wild;
mod wrong_tree;
