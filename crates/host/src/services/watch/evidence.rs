//! Reads the files that one agent call left. `clean`, or the user, may have removed any of them.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::state::Attempt;
use schemars::JsonSchema;
use serde::Serialize;

use super::JournalFollower;
use crate::sys::files;

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evidence {
    /// The packet, as it was sent.
    packet: Option<String>,
    /// The result, as it came back.
    result: Option<String>,
    /// An excerpt of each check's output, by its command.
    outputs: BTreeMap<String, String>,
}

impl Evidence {
    pub fn read(run: &JournalFollower, packet: PacketNumber, call: &Attempt) -> Self {
        let (layout, run) = (run.layout(), &run.state().run);
        let outputs = text(layout.check_output(run, packet, call)).unwrap_or_default();
        Self {
            packet: text(layout.packet_sent(run, packet, call)),
            result: text(layout.result_received(run, packet, call)),
            outputs: serde_json::from_str(&outputs).unwrap_or_default(),
        }
    }
}

fn text(path: Utf8PathBuf) -> Option<String> {
    let bytes = files::read_at_most(files::open_untrusted(&path).ok()?, MAX_FILE_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
