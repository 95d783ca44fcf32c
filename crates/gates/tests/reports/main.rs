//! Reading test runners' output, and comparing one run with another.

mod commands;
mod comparing;
mod documented;
mod recorded;
mod steps;
