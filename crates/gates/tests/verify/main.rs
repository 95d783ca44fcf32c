//! The rules of verification, against a runner that has no git and starts no process.

#![allow(clippy::unwrap_used)]

mod base;
mod blame;
mod cache;
mod cheats;
mod fake;
mod tampering;
