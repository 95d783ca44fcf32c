//! How to tell from commits whether they carry a packet's change, or take it back.

mod lines;
mod message;

pub use self::lines::{FileEdit, has_moved};
pub use self::message::{Key, Message};
