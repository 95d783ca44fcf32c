//! What a project's commands and build files do, read from their text.

pub mod outputs;
pub mod scripts;
pub mod uncommitted;
