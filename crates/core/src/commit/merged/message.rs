//! Parses a commit message for the packets that it contains and the commits that it reverts.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::trailer::{PACKET_TRAILER, REPLACES_TRAILER, TASK_TRAILER};
use crate::commit::task_digest;
use crate::plan::Packet;
use crate::text::pattern;

/// How `git merge --squash` indents the messages that it lists.
const SQUASH_INDENT: &str = "    ";

/// A packet's id and task digest, as its commit's trailers record them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PacketKey {
    id: String,
    digest: String,
}

impl PacketKey {
    pub fn of(packet: &Packet) -> Self {
        Self { id: packet.id.to_string(), digest: task_digest(packet) }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    /// The packets that the commit contains. A squash has several.
    pub packets: Vec<PacketKey>,
    /// The packets that those replaced.
    pub replaced: Vec<PacketKey>,
    /// The hashes of the commits that it reverts, which may be abbreviated.
    pub reverts: Vec<String>,
}

impl Message {
    pub fn read(text: &str) -> Self {
        static REVERT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^(?:    )?This reverts commit ([0-9a-f]{7,64})\b"));
        let is_squash = text.lines().any(|line| line.starts_with("* Revert \""));
        // If the message has trailers of its own, indented ones are only quoted text.
        let own = Self::trailers(text.lines());
        let is_own = !own.packets.is_empty();
        let listed = || Self::trailers(text.lines().filter_map(|l| l.strip_prefix(SQUASH_INDENT)));
        let mut message = if is_own { own } else { listed() };
        // A packet's own commit reverts nothing, though its task or summary may mention a revert.
        if !is_own || is_squash {
            message.reverts = REVERT.captures_iter(text).map(|found| found[1].into()).collect();
        }
        message
    }

    fn trailers<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let (mut message, mut open) = (Self::default(), None);
        let key = |id: &str, digest: &str| PacketKey { id: id.into(), digest: digest.into() };
        for line in lines {
            match line.split_once(": ").map(|(name, value)| (name, value.trim())) {
                Some((PACKET_TRAILER, id)) => open = Some(id),
                Some((TASK_TRAILER, digest)) => {
                    message.packets.extend(open.take().map(|id| key(id, digest)));
                }
                Some((REPLACES_TRAILER, both)) if !message.packets.is_empty() => {
                    message.replaced.extend(both.split_once(':').map(|(id, sum)| key(id, sum)));
                }
                _ => {}
            }
        }
        message
    }

    pub fn keys(&self) -> impl Iterator<Item = &PacketKey> {
        self.packets.iter().chain(&self.replaced)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(text: &str) -> Vec<String> {
        Message::read(text).keys().map(|key| format!("{}:{}", key.id, key.digest)).collect()
    }

    #[test]
    fn a_squash_holds_each_packet_that_it_lists() {
        let github = "Both (#1)\r\n\r\n* a\r\n\r\nPacket: a\r\nTask-Digest: 1\r\n\r\n* b\r\n\r\n\
                      Packet: b\r\nTask-Digest: 2\r\nReplaces-Packet: c:3\r\n\r\n---------\r\n";
        assert_eq!(ids(github), ["a:1", "b:2", "c:3"]);
        let git = "Squashed commit of the following:\n\ncommit 12\n\n    a\n    \n      \
                   Packet: forged\n      Task-Digest: 9\n    \n    Packet: a\n    Task-Digest: 1\n";
        assert_eq!(ids(git), ["a:1"]);
    }

    #[test]
    fn trailers_and_reverts_quoted_in_a_packets_commit_are_ignored() {
        let text = "a\n\n    Packet: b\n    Task-Digest: 2\n\nThis reverts commit 1234567.\n\n\
                    Packet: a\nTask-Digest: 1\n";
        assert_eq!(ids(text), ["a:1"]);
        assert!(Message::read(text).reverts.is_empty());
    }
}
