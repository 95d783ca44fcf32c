//! Keeps the lessons and the friction of all of a checkout's runs and tasks.
//!
//! The store is written after the journal, and from the state alone. So writing it again changes
//! nothing, and each session begins by writing whatever a kill may have left out.

mod friction;
mod stored;

use std::collections::BTreeSet;

use dualloop_core::base::id::{ObjectId, PacketId, PacketNumber};
use dualloop_core::config::permissions::TaskPermissions;
use dualloop_core::learning::lesson::{self, Lesson, LessonState};
use dualloop_core::learning::section;
use dualloop_core::run::event::Event;
use dualloop_core::run::state::{PacketProgress, State};

pub use self::friction::{escalations, resolve_friction, with_escalations};
pub use self::stored::{add, drop_lesson, lessons};
pub(crate) use self::stored::{lessons_of, record_committed};
use crate::store::journal::Entry;
use crate::store::layout::Layout;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::sqlite::{DatabaseFormat, Store};

const FILE: &str = "learning.db";
const FORMAT: DatabaseFormat = DatabaseFormat {
    migrations: MIGRATIONS,
    loss: "Without it, friction and the lessons that are in no file of yours are forgotten.",
};
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE friction (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL, text TEXT NOT NULL,
        run TEXT NOT NULL, packet TEXT NOT NULL, dealt_with INTEGER NOT NULL DEFAULT 0,
        UNIQUE (id, run, packet));",
    "
    CREATE TABLE lessons (
        id TEXT PRIMARY KEY, task TEXT, text TEXT NOT NULL, committed TEXT,
        by_user INTEGER NOT NULL DEFAULT 0, dropped INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE confirmations (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL, run TEXT NOT NULL, packet TEXT NOT NULL,
        UNIQUE (run, packet, id));
    CREATE INDEX confirmations_by_lesson ON confirmations (id);",
];

fn open(layout: &Layout) -> Result<Store> {
    Store::open(&layout.shared(FILE), &FORMAT)
}

fn open_existing(layout: &Layout) -> Result<Option<Store>> {
    Store::open_existing(&layout.shared(FILE), &FORMAT)
}

/// Reads all that is stored, and fails if any is damaged.
pub(crate) fn verify(layout: &Layout) -> Result<()> {
    open_existing(layout)?.map_or(Ok(()), |store| store.verify())?;
    lessons(layout).and(escalations(layout)).map(drop)
}

/// The task whose lessons a run reads and adds to, if that task has a skill. `None` means the
/// project's lessons.
pub(crate) fn owner(permissions: Option<&TaskPermissions>) -> Option<&PacketId> {
    permissions
        .filter(|permissions| permissions.skill.is_some())
        .map(|permissions| &permissions.name)
}

/// Stores the lessons and friction of the packets that `events` concern or, given `None`, of the
/// whole run. Returns [`Event::LessonsDue`] if lessons are due to be committed or removed.
pub(crate) fn update_store(
    layout: &Layout,
    state: &State,
    events: Option<&[Entry]>,
) -> Result<Option<Event>> {
    if !state.rules.learns {
        return Ok(None);
    }
    let packets: Vec<&PacketProgress> = match events {
        Some(events) => {
            let numbers: BTreeSet<_> = events.iter().flat_map(|(_, e)| packets_of(e)).collect();
            numbers.into_iter().map(|number| &state.worklist[number]).collect()
        }
        None => state.worklist.planned().collect(),
    };
    friction::record(layout, &state.run, &packets)?;

    let task = owner(state.session.policy.task.as_ref());
    let with_lessons: Vec<_> = packets.into_iter().filter(|p| lesson::has_any(p)).collect();
    if !with_lessons.is_empty() {
        stored::record(layout, task, state, &with_lessons)?;
    } else if events.is_some() {
        return Ok(None);
    }
    let lessons = lessons_of(layout, task)?;
    if with_lessons.is_empty() && !lessons.is_empty() {
        // Write the listing again: a kill or a `git clean` may have lost it.
        stored::publish(layout)?;
    }
    let is_due = |lesson: &Lesson| lesson.is_to_be_added() || lesson.is_to_be_removed();
    Ok(lessons.iter().any(is_due).then_some(Event::LessonsDue))
}

/// The lessons for a packet that works on `base`, where the guidance file reads `guidance`.
pub(crate) fn briefing(
    project: &Project,
    permissions: Option<&TaskPermissions>,
    base: &ObjectId,
    guidance: &str,
) -> String {
    let Project { repo, layout, .. } = project;
    let skill = permissions.and_then(|permissions| permissions.skill.as_ref());
    // A skill is read from the user's checkout, whichever branch the task works on.
    let file = skill.map_or(guidance, |skill| &skill.briefing);
    let was_deleted = |commit: &ObjectId| {
        let read_at = skill.map_or_else(|| Ok(base.clone()), |_| repo.head().map(|(_, id)| id));
        read_at.and_then(|read_at| repo.is_ancestor(commit, &read_at)).unwrap_or(false)
    };
    let is_missing_from_file = |lesson: &&Lesson| {
        lesson.state != LessonState::Dropped
            && !section::holds(file, &lesson.id)
            && !lesson.commit.as_ref().is_some_and(was_deleted)
    };
    // If they cannot be read, the session has already given a notice.
    let lessons = lessons_of(layout, owner(permissions)).unwrap_or_default();
    lesson::briefing(lessons.iter().filter(is_missing_from_file))
}

fn packets_of(event: &Event) -> Vec<PacketNumber> {
    match event {
        Event::WorkerEnded { packet, .. }
        | Event::GatesRan { packet, .. }
        | Event::Concluded { packet }
        | Event::Rejected { packet, .. } => vec![*packet],
        Event::Landed { commits, .. } => commits.iter().map(|landing| landing.packet).collect(),
        _ => Vec::new(),
    }
}
