//! Cuts a worker's output into pieces that fit in a message.
//!
//! None is skipped. The whole log replaces the pieces in the end, and whoever follows it goes on
//! from the same offset.

use crate::sys::process::Follower;

/// Two of these fit in a server's megabyte, however JSON spells them.
const MAX_PIECE_BYTES: usize = 64 << 10;

pub(super) struct Relay {
    follower: Follower,
    unsent: Vec<u8>,
}

impl Relay {
    pub(super) fn new(follower: Follower) -> Self {
        Self { follower, unsent: Vec::new() }
    }

    pub(super) fn next_piece(&mut self) -> String {
        if self.unsent.len() < MAX_PIECE_BYTES {
            self.unsent.extend(self.follower.read_new());
        }
        let piece = &self.unsent[..self.unsent.len().min(MAX_PIECE_BYTES)];
        // What looks invalid at its end may be the first half of a character.
        let unfinished = piece.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let length = piece.len() - unfinished;
        String::from_utf8_lossy(self.unsent.drain(..length).as_slice()).into_owned()
    }
}
