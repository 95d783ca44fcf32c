//! Ticks off the items of the run's task list whose packets are merged.

use std::io::ErrorKind;
use std::sync::Arc;

use camino::Utf8Path;
use dualloop_core::base::id::{ObjectId, PacketId, PacketNumber};
use dualloop_core::base::path::RepoPath;
use dualloop_core::list::List;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Event, Tick};
use dualloop_core::text::encoding::{decode, encode_like};
use dualloop_core::text::{count, list_some, one_line};

use super::amend::{self, Edit};
use super::merge::{MergeError, locate};
use crate::checks::verify::Suite;
use crate::checks::workshop::Workshop;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

pub(super) struct Due {
    pub(super) list: String,
    pub(super) packets: Vec<(PacketNumber, Arc<Packet>)>,
    /// All the merged packets, whose checks must go on passing.
    pub(super) merged: Vec<Arc<Packet>>,
}

pub(super) fn put_off(list: &str, reason: &str) -> String {
    format!(
        "Merged tasks were not ticked off in {list}. {reason} The next `dualloop run` of it ticks \
         them, without doing them again."
    )
}

impl Due {
    pub(super) fn begin(
        &self,
        workshop: &Workshop,
        base: &ObjectId,
    ) -> Result<Result<Event, MergeError>> {
        let repo = &workshop.repo;
        let head = match locate(workshop, base)? {
            Ok(located) => located.head,
            Err(reason) => return Ok(Err(MergeError::Refused(reason))),
        };
        let file = repo.root().join(&self.list);
        let file = file.canonicalize_utf8().unwrap_or(file);
        let inside = file.strip_prefix(repo.root()).map(|path| RepoPath::from_git(path.as_str()));
        let path = match inside {
            Ok(path) if repo.entry(&head, &path)?.is_some() || repo.tracks(&path)? => path,
            _ => return self.in_place(workshop, &file).map(Ok),
        };
        let suite = Suite::after_merged(workshop, &self.merged);
        let mut items = Vec::new();
        let proposed = amend::propose(workshop, base, &suite, &path, |bytes| {
            let Some(bytes) = bytes else { return Ok(None) };
            let content = self.ticked(workshop, bytes, &mut items)?;
            Ok(content.map(|content| Edit {
                content,
                message: self.message(&items),
                is_untrusted: false,
            }))
        })?;
        Ok(proposed.map(|merge| match merge {
            Some(merge) => {
                Event::AmendmentBegan { bookkeeping: self.tick(items, Some(&merge.to)), merge }
            }
            None => Event::Amended { bookkeeping: self.tick(items, None) },
        }))
    }

    fn in_place(&self, workshop: &Workshop, file: &Utf8Path) -> Result<Event> {
        let mut items = Vec::new();
        match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => {
                let bytes = read.doing("read", file)?;
                if let Some(content) = self.ticked(workshop, &bytes, &mut items)? {
                    files::revise(file, &content)?;
                }
            }
        }
        Ok(Event::Amended { bookkeeping: self.tick(items, None) })
    }

    /// The list's new bytes, if they change. Adds what it has ticked to `items`.
    fn ticked(
        &self,
        workshop: &Workshop,
        bytes: &[u8],
        items: &mut Vec<PacketId>,
    ) -> Result<Option<Vec<u8>>> {
        let text = decode(&self.list, bytes)?;
        let Some(list) = List::parse(&self.list, &text) else { return Ok(None) };
        let list = list?.value;
        let mut changed = Vec::new();
        for (_, packet) in &self.packets {
            let item = list.items.iter().find(|item| item.id == packet.id.as_str());
            match item.filter(|item| !item.is_finished && !item.tick.is_empty()) {
                Some(item) if list.asks_for(item, &self.list, &packet.task) => {
                    items.push(packet.id.clone());
                }
                Some(_) => changed.push(&packet.id),
                None => {}
            }
        }
        if !changed.is_empty() {
            workshop.notice(format!(
                "Left open in {}, where the text is not that of the merged task: {}.",
                self.list,
                list_some(changed.into_iter(), 10)
            ));
        }
        let ids: Vec<_> = items.iter().map(PacketId::as_str).collect();
        Ok((!ids.is_empty()).then(|| encode_like(bytes, &list.ticked(&text, &ids))))
    }

    fn message(&self, items: &[PacketId]) -> String {
        let (tasks, list) = (count(items.len(), "task"), one_line(&self.list, 100));
        let lines: String = items.iter().map(|id| format!("- {id}\n")).collect();
        format!("Tick off {tasks} in {list}\n\n{lines}")
    }

    fn tick(&self, items: Vec<PacketId>, commit: Option<&ObjectId>) -> Bookkeeping {
        let packets = self.packets.iter().map(|(number, _)| *number).collect();
        Bookkeeping::Tick(Tick { list: self.list.clone(), packets, items, commit: commit.cloned() })
    }
}
