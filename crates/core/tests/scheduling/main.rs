//! When tasks fire: what a schedule means, and how daemons follow it.

#![allow(clippy::unwrap_used)]

mod cron;
mod steps;
mod year;
