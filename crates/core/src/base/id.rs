//! Ids and numbers of packets, runs, slots and git objects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// The name that a plan gives to a packet.
    PacketId
}
text_id! {
    /// Names a run. Safe as a file name and in a ref.
    RunId
}
text_id! {
    /// The full hash of a git object.
    ObjectId
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPacketId {
    #[error("an id cannot be empty")]
    Empty,
    #[error("an id has at most {} characters", PacketId::MAX_LENGTH)]
    TooLong,
    #[error("an id has only letters, digits, `.`, `_` and `-`, not {0:?}")]
    Character(char),
    #[error("an id needs a letter or a digit")]
    OnlyPunctuation,
}

impl PacketId {
    pub const MAX_LENGTH: usize = 200;

    /// An id for a task that has none: its first words, and a digest of it and its `details`.
    pub fn for_task(task: &str, details: &str) -> Self {
        let words =
            task.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let words: String =
            words.take(3).map(|word| format!("{word:.16}-").to_lowercase()).collect();
        Self(format!("{words}{:.4}", digest(format!("{task}\0{details}"))))
    }

    pub(crate) fn from_static(name: &'static str) -> Self {
        Self(name.to_owned())
    }

    pub fn new(text: &str) -> Result<Self, InvalidPacketId> {
        if text.is_empty() {
            Err(InvalidPacketId::Empty)
        } else if text.chars().count() > Self::MAX_LENGTH {
            Err(InvalidPacketId::TooLong)
        } else if let Some(odd) = text.chars().find(|c| !c.is_alphanumeric() && !"._-".contains(*c))
        {
            Err(InvalidPacketId::Character(odd))
        } else if !text.chars().any(char::is_alphanumeric) {
            Err(InvalidPacketId::OnlyPunctuation)
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl RunId {
    /// An id made of the start time and a salt, which tells apart runs that start in the same
    /// second.
    pub fn new(started: jiff::Timestamp, salt: u16) -> Self {
        Self(format!("{}-{salt:04x}", started.strftime("%Y%m%d-%H%M%S")))
    }
}

impl ObjectId {
    /// Accepts a SHA-1 or SHA-256 hash. Git's all-zero hash means "no object".
    pub fn parse(text: &str) -> Option<Self> {
        let is_hash = matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit());
        (is_hash && text.bytes().any(|b| b != b'0')).then(|| Self(text.to_owned()))
    }

    pub fn from_bytes(hash: &[u8]) -> Self {
        Self(hex(hash))
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        self.0.as_bytes().chunks_exact(2).map(move |pair| digit(pair[0]) << 4 | digit(pair[1]))
    }

    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

/// A packet's place in its run's worklist, from 1. It stays the same when the plan is edited.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct PacketNumber(usize);

impl PacketNumber {
    pub fn from_index(index: usize) -> Self {
        Self(index + 1)
    }

    pub fn index(self) -> usize {
        self.0.saturating_sub(1)
    }
}

impl fmt::Display for PacketNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03}", self.0)
    }
}

/// A slot's number, from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct SlotNumber(pub u32);

impl fmt::Display for SlotNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A short hash. It must be the same in every release, since commits and folder names contain it.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..8])
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_never_a_path() {
        assert_eq!(PacketId::new("../up"), Err(InvalidPacketId::Character('/')));
        assert_eq!(PacketId::new(".."), Err(InvalidPacketId::OnlyPunctuation));
        assert!(PacketId::new("T010a.b_c-d").is_ok());
    }

    #[test]
    fn the_digest_is_the_start_of_sha256() {
        assert_eq!(digest("abc"), "ba7816bf8f01cfea");
    }
}
