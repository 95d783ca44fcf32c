//! Ticks off the items of the run's task list whose packets are merged.

use std::io::ErrorKind;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::check::Verified;
use dualloop_core::base::id::{ObjectId, PacketId};
use dualloop_core::base::path::RepoPath;
use dualloop_core::commit;
use dualloop_core::list::List;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Event, Tick};
use dualloop_core::run::queue::Ticks;
use dualloop_core::text::encoding::{decode, encode_like};
use dualloop_core::text::{count, list_some, one_line};
use dualloop_gates::{Purpose, Requirements, recall_or_run_baseline};

use super::QueueContext;
use super::bookkeeping::{self, FileEdit};
use super::merge::{MergeError, locate};
use crate::checks::Runner;
use crate::git::{GitPath, TreeChange};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// The merged packets whose items are still to be ticked off.
pub(super) struct PendingTick<'a> {
    pub(super) ticks: &'a Ticks,
    /// All the merged packets, whose checks must go on passing.
    pub(super) merged: &'a [Arc<Packet>],
}

impl PendingTick<'_> {
    fn list(&self) -> &str {
        &self.ticks.list
    }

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
        let (file, inside) = self.file(queue);
        let path = match inside {
            Some(path) if repo.entry(&head, &path)?.is_some() || repo.tracks(&path)? => path,
            _ => return self.in_place(queue, &head, &file).map(Ok),
        };
        let mut items = Vec::new();
        let proposed = bookkeeping::propose(queue, base, self.merged, &path, |bytes| {
            let Some(bytes) = bytes else { return Ok(None) };
            let content = self.ticked(queue, &|| checks_pass(queue, &head), bytes, &mut items)?;
            let Some(content) = content else { return Ok(None) };
            Ok(Some(FileEdit {
                content,
                message: self.message(queue, &items)?,
                is_untrusted: false,
            }))
        })?;
        Ok(proposed.map(|verified| {
            let update = self.tick(items, verified.as_ref().map(Verified::commit));
            bookkeeping::event(update, verified)
        }))
    }

    /// The list's file, and its path if it lies in the repository.
    fn file(&self, queue: &QueueContext) -> (Utf8PathBuf, Option<RepoPath>) {
        let root = queue.project.repo.root();
        let file = root.join(self.list());
        let file = file.canonicalize_utf8().unwrap_or(file);
        let inside = file.strip_prefix(root).ok().map(|path| RepoPath::from_git(path.as_str()));
        (file, inside)
    }

    /// Commits the tick on work that is about to be merged, so that one run checks both. It counts
    /// only if every check passes there. `None` if it has to wait until the work is merged.
    pub(super) fn on_top_of(
        &self,
        queue: &QueueContext,
        top: &ObjectId,
    ) -> Result<Option<(ObjectId, Bookkeeping)>> {
        let (repo, name) = (&queue.project.repo, queue.run.refs.ticked());
        let Some(path) = self.file(queue).1 else { return Ok(None) };
        let git_path = GitPath::new(path.as_str().as_bytes());
        let Some(old) = repo.entry(top, &path)?.filter(|it| it.is_file()) else { return Ok(None) };
        if repo.status()?.dirty.contains(&git_path) {
            return Ok(None);
        }
        let (has_checks, mut items) =
            (!queue.project.settings.project.checks.is_empty(), Vec::new());
        // A list that cannot be read is reported after the merge.
        let ticked =
            self.ticked(queue, &|| Ok(has_checks), &repo.read_file(&path, &old)?, &mut items);
        let Ok(Some(content)) = ticked else { return Ok(None) };
        let new = Some(repo.write_file(&path, Some(&old), &content)?);
        let Some(tree) = repo.apply(top, &[TreeChange { path: git_path, old: Some(old), new }])?
        else {
            return Ok(None);
        };
        let commit = match repo.refs(&[&name])?.pop().map(|it| it.id) {
            Some(made) if repo.parent(&made)? == *top && repo.tree_of(&made)? == tree => made,
            _ => {
                let message =
                    bookkeeping::conform(queue, &tree, top, self.message(queue, &items)?)?;
                repo.commit_as_user(&tree, top, &message)?
            }
        };
        repo.keep(&name, &commit, top)?;
        Ok(Some((commit.clone(), self.tick(items, Some(&commit)))))
    }

    /// Ticks a list that git does not track, by editing the file directly.
    fn in_place(&self, queue: &QueueContext, head: &ObjectId, file: &Utf8Path) -> Result<Event> {
        let mut items = Vec::new();
        match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => {
                let bytes = read.doing("read", file)?;
                if let Some(content) =
                    self.ticked(queue, &|| checks_pass(queue, head), &bytes, &mut items)?
                {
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
        checks_pass: &dyn Fn() -> Result<bool>,
        bytes: &[u8],
        items: &mut Vec<PacketId>,
    ) -> Result<Option<Vec<u8>>> {
        let text = decode(self.list(), bytes)?;
        let Some(list) = List::parse(self.list(), &text) else { return Ok(None) };
        let list = list?.value;
        let mut changed = Vec::new();
        for (_, packet) in &self.ticks.packets {
            let item = list.items.iter().find(|item| item.id == packet.id.as_str());
            match item.filter(|item| !item.is_finished && !item.tick.is_empty()) {
                Some(item) if list.matches_task(item, self.list(), &packet.task) => {
                    items.push(packet.id.clone());
                }
                Some(_) => changed.push(&packet.id),
                None => {}
            }
        }
        if !changed.is_empty() {
            queue.run.reporter.notice(format!(
                "Left open in {}, where the text is not that of the merged task: {}.",
                self.list(),
                list_some(changed.into_iter(), 10)
            ));
        }
        let ids: Vec<_> = items.iter().map(PacketId::as_str).collect();
        let reached = list.checkpoints_reached(&ids);
        if !reached.is_empty() && checks_pass()? {
            items.extend(reached.into_iter().flat_map(PacketId::new));
        } else if !reached.is_empty() {
            let reached = list_some(reached, 10);
            queue.run.reporter.notice(format!(
                "Left open in {}, since the project has no checks that pass: {reached}.",
                self.list()
            ));
        }
        let ids: Vec<_> = items.iter().map(PacketId::as_str).collect();
        Ok((!ids.is_empty()).then(|| encode_like(bytes, &list.ticked(&text, &ids))))
    }

    fn message(&self, queue: &QueueContext, items: &[PacketId]) -> Result<String> {
        let (tasks, list) = (count(items.len(), "task"), one_line(self.list(), 100));
        let lines: String = items.iter().map(|id| format!("- {id}\n")).collect();
        let message = format!("Tick off {tasks} in {list}\n\n{lines}");
        let is_typed = commit::are_conventional(queue.run.recent_subjects(&queue.project.repo)?);
        Ok(if is_typed { commit::conventional("chore", &message) } else { message })
    }

    fn tick(&self, items: Vec<PacketId>, commit: Option<&ObjectId>) -> Bookkeeping {
        let packets = self.ticks.packets.iter().map(|(number, _)| *number).collect();
        Bookkeeping::Tick(Tick {
            list: self.list().into(),
            packets,
            items,
            commit: commit.cloned(),
        })
    }
}

/// Whether the project has checks, and all pass at `head`. The gates would excuse an old failure.
fn checks_pass(queue: &QueueContext, head: &ObjectId) -> Result<bool> {
    let requirements = Requirements::of_suite(queue.project_suite(), Purpose::Merge);
    let runner = &mut Runner::new(queue.checks, "the list's checkpoints");
    let (checks, _) = recall_or_run_baseline(head, &requirements, runner)?;
    Ok(!checks.is_empty() && checks.iter().all(|check| check.verdict.passed()))
}
