//! Requests from other processes to the supervisor, as one file each. A request stays until it is
//! in the journal, so it also reaches a supervisor that starts later.

use camino::Utf8PathBuf;
use dualloop_core::base::id::{PacketNumber, RunId};
use dualloop_core::run::event::{Event, Request};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

#[derive(Serialize, Deserialize)]
struct InboxMessage {
    run: RunId,
    packet: PacketNumber,
    request: Request,
}

pub struct Inbox {
    folder: Utf8PathBuf,
}

impl Inbox {
    pub fn new(layout: &Layout) -> Self {
        Self { folder: layout.inbox() }
    }

    pub fn send(&self, run: RunId, packet: PacketNumber, request: Request) -> Result<()> {
        let name = format!("{}-{}.json", Timestamp::now().as_nanosecond(), std::process::id());
        files::replace_json(&self.folder.join(name), &InboxMessage { run, packet, request })
    }

    /// The run's requests, oldest first, each with the file to remove once it is journalled.
    pub(crate) fn requests(&self, run: &RunId) -> Vec<(Utf8PathBuf, Event)> {
        let entries = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(camino::Utf8DirEntry::into_path).collect();
        paths.retain(|path| path.extension() == Some("json"));
        paths.sort();
        let read = |path: Utf8PathBuf| {
            let message: InboxMessage = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            let (id, InboxMessage { packet, request, .. }) =
                (path.file_stem()?.to_owned(), &message);
            let event = Event::Requested { id, packet: *packet, request: request.clone() };
            (message.run == *run).then_some((path, event))
        };
        paths.into_iter().filter_map(read).collect()
    }

    /// Asks the running supervisor to stop. The file is empty, so this needs no disk space beyond a
    /// directory entry.
    pub(crate) fn ask_to_stop(&self) -> Result<()> {
        files::make_folder(&self.folder)?;
        std::fs::File::create(self.stop_file()).map(drop).doing("write", self.stop_file())
    }

    pub(crate) fn take_stop(&self) -> bool {
        std::fs::remove_file(self.stop_file()).is_ok()
    }

    fn stop_file(&self) -> Utf8PathBuf {
        self.folder.join("stop")
    }
}
