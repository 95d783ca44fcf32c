//! What the start of a call and the reading of its output must agree on.

use camino::Utf8PathBuf;
use dualloop_core::base::id::digest;

/// Nothing in it is random, so a supervisor that adopts a call can make the same one again.
#[derive(Clone, Debug, Default)]
pub struct CallId {
    /// The id of a new conversation, for a CLI that lets us choose it.
    pub(super) uuid: String,
    pub(super) mailbox: Utf8PathBuf,
}

impl CallId {
    /// No other call may have the same `name`. The agent must be able to write in `mailbox`, which
    /// is empty at the start and is left alone until the output has been summed up.
    pub fn new(name: &str, mailbox: Utf8PathBuf) -> Self {
        let first = digest(name);
        let second = digest(format!("{first}{name}"));
        let (a, b, c) = (&first[..8], &first[8..12], &first[13..]);
        let (d, e) = (&second[1..4], &second[4..]);
        Self { uuid: format!("{a}-{b}-4{c}-8{d}-{e}"), mailbox }
    }
}
