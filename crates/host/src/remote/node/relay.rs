//! Cuts a worker's output into pieces that fit in a message.
//!
//! No piece is skipped. The complete log replaces the pieces at the end, and a follower continues
//! from the same offset.

use crate::sys::process::Follower;

/// The largest piece. Two fit in the server's 1 MB message limit, even with the worst JSON
/// escaping.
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
        // Invalid bytes at the end may be the start of a character, so they wait for the next
        // piece.
        let unfinished = piece.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let length = piece.len() - unfinished;
        String::from_utf8_lossy(self.unsent.drain(..length).as_slice()).into_owned()
    }
}
