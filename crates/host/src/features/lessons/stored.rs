//! Stores lessons and counts their confirmations: once for each run, or each execution of a task.

use dualloop_core::base::id::{ObjectId, PacketId};
use dualloop_core::learning::THRESHOLD;
use dualloop_core::learning::lesson::{self, Lesson, LessonEntry, LessonState, MAX_CHARACTERS};
use dualloop_core::run::event::LessonUpdate;
use dualloop_core::run::state::{PacketProgress, State};
use dualloop_core::text::{code, one_line};
use rusqlite::{Connection, params};

use super::{open, open_existing};
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::files;

const INSERT_LESSON: &str = "INSERT OR IGNORE INTO lessons (id, task, text) VALUES (?, ?, ?)";

/// Lists all lessons, including dropped ones: the user's own first, then the most confirmed, then
/// the most recent.
pub fn lessons(layout: &Layout) -> Result<Vec<Lesson>> {
    let Some(store) = open_existing(layout)? else { return Ok(Vec::new()) };
    store.with(|db| {
        let mut query = db.prepare(
            "SELECT id, task, text, count(DISTINCT run) AS times, by_user, dropped, committed
         FROM lessons LEFT JOIN confirmations USING (id) GROUP BY id
         HAVING times > 0 OR by_user OR dropped OR committed NOTNULL
         ORDER BY by_user DESC, times DESC, max(seq) DESC, lessons.rowid DESC",
        )?;
        let rows = query.query_map([], |row| {
            let (count, by_user, dropped): (u32, bool, bool) =
                (row.get(3)?, row.get(4)?, row.get(5)?);
            let commit = row.get::<_, Option<String>>(6)?.as_deref().and_then(ObjectId::parse);
            let state = if dropped {
                LessonState::Dropped
            } else if by_user || count >= THRESHOLD || commit.is_some() {
                LessonState::Established
            } else {
                LessonState::Tentative
            };
            Ok(Lesson {
                id: row.get(0)?,
                task: row.get(1)?,
                text: row.get(2)?,
                count,
                state,
                commit,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    })
}

pub(crate) fn lessons_of(layout: &Layout, task: Option<&PacketId>) -> Result<Vec<Lesson>> {
    let mut all = lessons(layout)?;
    all.retain(|lesson| lesson.task.as_deref() == task.map(PacketId::as_str));
    Ok(all)
}

/// Adds a lesson from the user, and returns its id. It needs no confirmation, and restores a lesson
/// that was dropped or deleted.
pub fn add(layout: &Layout, task: Option<&PacketId>, text: &str) -> Result<String> {
    let fits = one_line(text, usize::MAX).chars().count() <= MAX_CHARACTERS;
    let Some(LessonEntry::Words { id, text }) = LessonEntry::read(task, text).filter(|_| fits)
    else {
        return Err(Error::Usage(format!(
            "a lesson is a sentence of at most {MAX_CHARACTERS} characters. Put anything longer \
             in the skill or the guidance file."
        )));
    };
    change(layout, |db| {
        db.execute(INSERT_LESSON, params![id, task.map(PacketId::as_str), text])?;
        let establish =
            "UPDATE lessons SET by_user = 1, dropped = 0, committed = NULL WHERE id = ?";
        db.execute(establish, [&id]).map(drop)
    })?;
    Ok(id)
}

/// Marks a lesson as dropped, and returns it as it was before.
pub fn drop_lesson(layout: &Layout, id: &str) -> Result<Lesson> {
    let found = lessons(layout)?.into_iter().find(|lesson| lesson.id.eq_ignore_ascii_case(id));
    let lesson = found.ok_or_else(|| {
        let id = code(&one_line(id, 40));
        Error::Usage(format!("there is no lesson {id}. `dualloop lessons` shows their ids."))
    })?;
    let forget = "UPDATE lessons SET dropped = 1 WHERE id = ?";
    change(layout, |db| db.execute(forget, [&lesson.id]).map(drop))?;
    Ok(lesson)
}

/// Replaces the confirmations from these packets. So work that is rejected after it has landed
/// loses its lessons.
pub(super) fn record(
    layout: &Layout,
    task: Option<&PacketId>,
    state: &State,
    packets: &[&PacketProgress],
) -> Result<()> {
    let owner = task.map(PacketId::as_str);
    change(layout, |db| {
        for progress in packets {
            let (run, packet) = (state.run.as_str(), progress.number.to_string());
            let forget = "DELETE FROM confirmations WHERE run GLOB ? || '*' AND packet = ?";
            db.execute(forget, [run, &packet])?;
            // A task with a plan continues one run, with a session for each execution.
            let run = match progress.latest().filter(|_| state.rules.is_scheduled) {
                Some(attempt) => format!("{run}/{}", attempt.session),
                None => run.to_owned(),
            };
            for given in
                lesson::accepted_lessons(progress).filter_map(|text| LessonEntry::read(task, text))
            {
                if let LessonEntry::Words { id, text } = &given {
                    db.execute(INSERT_LESSON, params![id, owner, text])?;
                }
                let (LessonEntry::Words { id, .. } | LessonEntry::Id(id)) = given;
                db.execute(
                    "INSERT OR IGNORE INTO confirmations (id, run, packet)
                     SELECT id, ?, ? FROM lessons WHERE id = ? AND task IS ?",
                    params![run, packet, id, owner],
                )?;
            }
        }
        Ok(())
    })
}

/// Records that `commit` has the file with this lesson update applied.
pub(crate) fn record_committed(
    layout: &Layout,
    update: &LessonUpdate,
    commit: &ObjectId,
) -> Result<()> {
    let added = update.added.iter().map(|id| (id, Some(commit.as_str())));
    let removed = update.removed.iter().map(|id| (id, None));
    change(layout, |db| {
        added.chain(removed).try_for_each(|(id, commit)| {
            db.execute("UPDATE lessons SET committed = ? WHERE id = ?", params![commit, id])
                .map(drop)
        })
    })
}

fn change(layout: &Layout, edit: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
    open(layout)?.change(|db| Ok(edit(db)?))?;
    publish(layout)
}

/// Writes `task_lessons.md`. It holds a lock, so that the last run or task to write the file has
/// read the latest lessons.
pub(super) fn publish(layout: &Layout) -> Result<()> {
    let _guard = files::lock_exclusive(&layout.shared("lessons.lock"))?;
    let listing = lesson::listing(&lessons(layout)?);
    crate::store::public::publish(layout, &layout.public().join("task_lessons.md"), listing)
}
