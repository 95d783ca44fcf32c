//! The identity of one agent call, shared by the code that starts it and the code that reads its
//! output.

use camino::Utf8PathBuf;
use dualloop_core::base::id::digest;

/// A call's conversation id and mailbox folder. Both are deterministic, so a supervisor that adopts
/// a running call can derive them again.
#[derive(Clone, Debug, Default)]
pub struct CallId {
    /// The id of a new conversation, for a CLI that lets us choose it.
    pub(super) uuid: String,
    pub(super) mailbox: Utf8PathBuf,
}

impl CallId {
    /// Derives the id from `name`, which must be unique to the call. The agent must be able to
    /// write in `mailbox`, which is empty at the start and is left alone until the output has been
    /// read to its end.
    pub fn new(name: &str, mailbox: Utf8PathBuf) -> Self {
        let first = digest(name);
        let second = digest(format!("{first}{name}"));
        let (a, b, c) = (&first[..8], &first[8..12], &first[13..]);
        let (d, e) = (&second[1..4], &second[4..]);
        Self { uuid: format!("{a}-{b}-4{c}-8{d}-{e}"), mailbox }
    }
}
