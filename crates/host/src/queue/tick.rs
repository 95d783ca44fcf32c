//! Ticks off the items of the run's task list whose packets are merged.

use std::io::ErrorKind;
use std::sync::Arc;

use camino::Utf8Path;
use dualloop_core::base::check::Verified;
use dualloop_core::base::id::{ObjectId, PacketId, PacketNumber};
use dualloop_core::base::path::RepoPath;
use dualloop_core::list::List;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Event, Tick};
use dualloop_core::text::encoding::{decode, encode_like};
use dualloop_core::text::{count, list_some, one_line};
use dualloop_gates::{Purpose, Requirements, baseline};

use super::QueueContext;
use super::bookkeeping::{self, FileEdit};
use super::merge::{MergeError, locate};
use crate::checks::Runner;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// The merged packets whose items are still to be ticked off in `list`.
pub(super) struct PendingTick<'a> {
    pub(super) list: &'a str,
    pub(super) packets: &'a [(PacketNumber, Arc<Packet>)],
    /// All the merged packets, whose checks must go on passing.
    pub(super) merged: &'a [Arc<Packet>],
}

impl PendingTick<'_> {
    pub(super) fn make(
        &self,
        queue: &QueueContext,
        base: &ObjectId,
    ) -> Result<Result<Event, MergeError>> {
        let repo = &queue.project.repo;
        let head = match locate(queue, base)? {
            Ok(located) => located.head,
            Err(reason) => return Ok(Err(MergeError::Refused(reason))),
        };
        let file = repo.root().join(self.list);
        let file = file.canonicalize_utf8().unwrap_or(file);
        let inside = file.strip_prefix(repo.root()).map(|path| RepoPath::from_git(path.as_str()));
        let path = match inside {
            Ok(path) if repo.entry(&head, &path)?.is_some() || repo.tracks(&path)? => path,
            _ => return self.in_place(queue, &head, &file).map(Ok),
        };
        let mut items = Vec::new();
        let proposed = bookkeeping::propose(queue, base, self.merged, &path, |bytes| {
            let Some(bytes) = bytes else { return Ok(None) };
            let content = self.ticked(queue, &head, bytes, &mut items)?;
            Ok(content.map(|content| FileEdit {
                content,
                message: self.message(&items),
                is_untrusted: false,
            }))
        })?;
        Ok(proposed.map(|verified| {
            let update = self.tick(items, verified.as_ref().map(Verified::commit));
            bookkeeping::event(update, verified)
        }))
    }

    /// Ticks a list that git does not track, by editing the file directly.
    fn in_place(&self, queue: &QueueContext, head: &ObjectId, file: &Utf8Path) -> Result<Event> {
        let mut items = Vec::new();
        match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => {
                let bytes = read.doing("read", file)?;
                if let Some(content) = self.ticked(queue, head, &bytes, &mut items)? {
                    files::replace_durably(file, &content)?;
                }
            }
        }
        Ok(Event::BookkeepingDone { update: self.tick(items, None) })
    }

    /// Returns the list's new content, if it changes. Adds the ids that it has ticked to `items`.
    fn ticked(
        &self,
        queue: &QueueContext,
        head: &ObjectId,
        bytes: &[u8],
        items: &mut Vec<PacketId>,
    ) -> Result<Option<Vec<u8>>> {
        let text = decode(self.list, bytes)?;
        let Some(list) = List::parse(self.list, &text) else { return Ok(None) };
        let list = list?.value;
        let mut changed = Vec::new();
        for (_, packet) in self.packets {
            let item = list.items.iter().find(|item| item.id == packet.id.as_str());
            match item.filter(|item| !item.is_finished && !item.tick.is_empty()) {
                Some(item) if list.matches_task(item, self.list, &packet.task) => {
                    items.push(packet.id.clone());
                }
                Some(_) => changed.push(&packet.id),
                None => {}
            }
        }
        if !changed.is_empty() {
            queue.run.reporter.notice(format!(
                "Left open in {}, where the text is not that of the merged task: {}.",
                self.list,
                list_some(changed.into_iter(), 10)
            ));
        }
        let ids: Vec<_> = items.iter().map(PacketId::as_str).collect();
        let reached = list.checkpoints_reached(&ids);
        if !reached.is_empty() && checks_pass(queue, head)? {
            items.extend(reached.into_iter().flat_map(PacketId::new));
        } else if !reached.is_empty() {
            let reached = list_some(reached, 10);
            queue.run.reporter.notice(format!(
                "Left open in {}, since the project has no checks that pass: {reached}.",
                self.list
            ));
        }
        let ids: Vec<_> = items.iter().map(PacketId::as_str).collect();
        Ok((!ids.is_empty()).then(|| encode_like(bytes, &list.ticked(&text, &ids))))
    }

    fn message(&self, items: &[PacketId]) -> String {
        let (tasks, list) = (count(items.len(), "task"), one_line(self.list, 100));
        let lines: String = items.iter().map(|id| format!("- {id}\n")).collect();
        format!("Tick off {tasks} in {list}\n\n{lines}")
    }

    fn tick(&self, items: Vec<PacketId>, commit: Option<&ObjectId>) -> Bookkeeping {
        let packets = self.packets.iter().map(|(number, _)| *number).collect();
        Bookkeeping::Tick(Tick { list: self.list.into(), packets, items, commit: commit.cloned() })
    }
}

/// Whether the project has checks, and all pass at `head`. The gates would excuse an old failure.
fn checks_pass(queue: &QueueContext, head: &ObjectId) -> Result<bool> {
    let suite = Requirements::of_project(&queue.project.settings, Purpose::Merge).suite;
    let requirements = Requirements::of_suite(suite, Purpose::Merge);
    let (checks, _) = baseline(head, &requirements, &mut Runner::new(queue.checks))?;
    Ok(!checks.is_empty() && checks.iter().all(|check| check.verdict.passed()))
}
