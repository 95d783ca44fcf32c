//! Commits established lessons to the task's skill or the guidance file, and removes dropped ones.

use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::learning::lesson::Lesson;
use dualloop_core::learning::section;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Bookkeeping, Event, LessonUpdate};
use dualloop_core::text::one_line;

use super::QueueContext;
use super::bookkeeping::{self, FileEdit};
use super::merge::{MergeError, locate};
use crate::checks::secrets::Secrets;
use crate::features::lessons;
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::{Error, Result};

pub(super) fn file_of<'a>(queue: &QueueContext<'a>) -> &'a RepoPath {
    let skill = queue.run.permissions.as_ref().and_then(|permissions| permissions.skill.as_ref());
    skill.map_or(&queue.project.settings.project.guidance, |skill| &skill.path)
}

/// Prepares the commit that updates the lessons. The checks of the `merged` packets must still pass
/// on it.
pub(super) fn make(
    queue: &QueueContext,
    base: &ObjectId,
    merged: &[Arc<Packet>],
) -> Result<Result<Event, MergeError>> {
    let Project { repo, layout, .. } = queue.project;
    let Run { permissions, target, .. } = queue.run;
    let (task, path) = (lessons::owner(permissions.as_ref()), file_of(queue));
    let head = match locate(queue, base)? {
        Ok(located) => located.head,
        Err(reason) => return Ok(Err(MergeError::Refused(reason))),
    };
    if task.is_some() && repo.entry(&head, path)?.is_none() {
        return Ok(Err(MergeError::Refused(format!(
            "{target} does not have that file. Commit it."
        ))));
    }
    let mut lessons = lessons::lessons_of(layout, task)?;
    let secrets = Secrets::new(queue.checks, &head);
    // Skip lessons with secrets: they would always be refused, and hold up the others.
    for Lesson { id, .. } in
        lessons.extract_if(.., |it| it.is_to_be_added() && secrets.are_in(&it.text))
    {
        queue.run.reporter.notice(format!("The lesson {id} holds a secret, and is not committed."));
    }
    let ids = |is_due: fn(&Lesson) -> bool| {
        lessons.iter().filter(|lesson| is_due(lesson)).map(|lesson| lesson.id.clone()).collect()
    };
    let (added, removed) = (ids(Lesson::is_to_be_added), ids(Lesson::is_to_be_removed));
    let update = LessonUpdate { file: path.clone(), added, removed, commit: None };

    let proposed = bookkeeping::propose(queue, base, merged, path, |bytes| {
        let text = str::from_utf8(bytes.unwrap_or_default()).ok().filter(|it| !it.contains('\0'));
        let text =
            text.ok_or_else(|| Error::Repository("It is not UTF-8. Save it as that.".into()))?;
        let revised = section::revised(text, &lessons);
        Ok((revised != text).then(|| FileEdit {
            content: revised.into(),
            message: message(&update),
            is_untrusted: true,
        }))
    })?;
    let verified = match proposed {
        Ok(verified) => verified,
        Err(error) => return Ok(Err(error)),
    };
    if verified.is_none() {
        lessons::record_committed(layout, &update, &head)?;
    }
    let update = LessonUpdate { commit: verified.as_ref().map(|it| it.commit().clone()), ..update };
    Ok(Ok(bookkeeping::event(Bookkeeping::Lessons(update), verified)))
}

/// Records that the update is merged, and shows each new lesson in full. Nobody has verified them,
/// and they steer every later worker.
pub(super) fn record_merged(queue: &QueueContext, update: &LessonUpdate, commit: &ObjectId) {
    if let Err(error) = lessons::record_committed(&queue.project.layout, update, commit) {
        // The next run finds them in the file, and notes that.
        queue.run.reporter.notice(format!("The commit of the lessons was not recorded: {error}"));
    }
    let LessonUpdate { file, added, .. } = update;
    let task = lessons::owner(queue.run.permissions.as_ref());
    let lessons = lessons::lessons_of(&queue.project.layout, task).unwrap_or_default();
    for Lesson { id, text, .. } in lessons.iter().filter(|lesson| added.contains(&lesson.id)) {
        queue.run.reporter.notice(format!(
            "New in {file}, as lesson {id} (delete its line if it is wrong): {text}"
        ));
    }
}

/// The commit message. It names only ids, since an agent's text could pass for a trailer, or close
/// an issue.
fn message(LessonUpdate { file, added, removed, .. }: &LessonUpdate) -> String {
    let lines = added.iter().map(|id| format!("- Add {id}\n"));
    let lines: String = lines.chain(removed.iter().map(|id| format!("- Drop {id}\n"))).collect();
    format!("Update the lessons in {}\n\n{lines}", one_line(file.as_str(), 100))
}
