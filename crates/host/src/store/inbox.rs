//! Requests from other processes to the supervisor, as one file each. A request stays until it is
//! in the journal, so it also reaches a supervisor that starts later.

use camino::Utf8PathBuf;
use dualloop_core::base::id::{PacketNumber, RunId};
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Event, Request, Target};
use dualloop_core::run::state::State;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

const REQUEST: &str = "json";
const ADDITION: &str = "add";
const REFUSAL: &str = "refused";

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Message {
    ForPacket { run: RunId, packet: PacketNumber, request: Request },
    Merge { run: RunId, merge: Vec<PacketNumber> },
}

/// Packets that are to join a run.
#[derive(Serialize, Deserialize)]
pub struct Addition {
    /// If `None`, any run on the target will do.
    pub run: Option<RunId>,
    pub target: Target,
    pub packets: Vec<Packet>,
}

impl Addition {
    pub(crate) fn is_for(&self, state: &State) -> bool {
        self.run.as_ref().map_or(self.target == state.target, |run| *run == state.run)
    }
}

/// A message in the inbox.
pub struct Sent(Utf8PathBuf);

impl Sent {
    pub(crate) fn id(&self) -> String {
        self.0.file_stem().unwrap_or_default().into()
    }

    /// Whether no supervisor has dealt with it yet.
    pub fn is_pending(&self) -> bool {
        files::exists(&self.0)
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.0)
    }

    /// Removes it, and leaves the reason for its sender.
    pub fn refuse(&self, reason: &str) -> Result<()> {
        files::replace(&self.0.with_extension(REFUSAL), reason)?;
        self.remove()
    }

    pub(crate) fn take_refusal(&self) -> Result<Option<String>> {
        let path = self.0.with_extension(REFUSAL);
        let reason = files::if_present(std::fs::read_to_string(&path)).doing("read", &path)?;
        files::remove(path).map(|()| reason)
    }
}

pub struct Inbox {
    folder: Utf8PathBuf,
}

impl Inbox {
    pub fn new(layout: &Layout) -> Self {
        Self { folder: layout.inbox() }
    }

    pub fn send(&self, run: RunId, packet: PacketNumber, request: Request) -> Result<Sent> {
        self.write(REQUEST, &Message::ForPacket { run, packet, request })
    }

    pub fn ask_to_merge(&self, run: RunId, packets: Vec<PacketNumber>) -> Result<Sent> {
        self.write(REQUEST, &Message::Merge { run, merge: packets })
    }

    pub(crate) fn add(&self, addition: &Addition) -> Result<Sent> {
        self.write(ADDITION, addition)
    }

    fn write(&self, extension: &str, message: &impl Serialize) -> Result<Sent> {
        let name =
            format!("{}-{}.{extension}", Timestamp::now().as_nanosecond(), std::process::id());
        let path = self.folder.join(name);
        files::replace_json(&path, message).map(|()| Sent(path))
    }

    /// The run's requests, oldest first, each with the file to remove once it is journalled.
    pub(crate) fn requests(&self, wanted: &RunId) -> Vec<(Sent, Event)> {
        let event = |(sent, message): (Sent, Message)| {
            let id = sent.id();
            let (run, event) = match message {
                Message::ForPacket { run, packet, request } => {
                    (run, Event::Requested { id, packet, request })
                }
                Message::Merge { run, merge } => {
                    (run, Event::MergeRequested { id, packets: merge })
                }
            };
            (run == *wanted).then_some((sent, event))
        };
        self.read(REQUEST).filter_map(event).collect()
    }

    /// The additions that no run has taken, oldest first.
    pub fn additions(&self) -> impl Iterator<Item = (Sent, Addition)> + use<> {
        self.read(ADDITION)
    }

    fn read<T: DeserializeOwned>(
        &self,
        extension: &str,
    ) -> impl Iterator<Item = (Sent, T)> + use<T> {
        let entries = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(camino::Utf8DirEntry::into_path).collect();
        paths.retain(|path| path.extension() == Some(extension));
        paths.sort();
        paths.into_iter().filter_map(|path| {
            let message = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            Some((Sent(path), message))
        })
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
