//! Detects whether commits contain a packet's change, or revert it.

mod lines;
mod message;

pub use self::lines::{FileEdit, has_moved};
pub use self::message::{Message, PacketKey};
