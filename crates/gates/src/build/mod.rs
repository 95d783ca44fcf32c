//! Static analysis of a project's commands and build files.

pub mod outputs;
pub mod scripts;
pub mod uncommitted;
