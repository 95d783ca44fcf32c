//! The journal: the record of every run in a checkout. It is a SQLite file that only the holder of
//! the supervisor lock writes.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::RunId;
use dualloop_core::plan::Plan;
use dualloop_core::run::event::{Event, Origin};
use dualloop_core::run::state::State;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::layout::Layout;
use super::lock::{self, SupervisorLock};
use super::machine;
use crate::sys::error::{Error, Result};
use crate::sys::sqlite::{DatabaseFormat, Store, unreadable};
use crate::sys::{disk, files};

const FORMAT: DatabaseFormat = DatabaseFormat {
    migrations: MIGRATIONS,
    loss: "Without it, earlier runs cannot be shown or resumed. \
           Merged packets are still known, and workers' files are kept.",
};
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, origin TEXT NOT NULL, opened INTEGER NOT NULL, unfinished INTEGER NOT NULL);
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, run TEXT NOT NULL, at INTEGER NOT NULL, event TEXT NOT NULL);
    CREATE INDEX events_by_run ON events (run);",
    include_str!("journal-2.sql"),
];
/// The conditions repeat the index's own words, or SQLite would read every event.
const RUN_THAT_TOOK: &str = r#"
    SELECT json_quote(run) FROM events WHERE event GLOB '{"added"*' AND event ->> '$.added.id' = ?"#;

pub struct Journal {
    store: Store,
    /// The file in the state folder that names the latest event.
    position: Utf8PathBuf,
}

/// A run as it is listed, without loading its events.
pub struct ListedRun {
    pub origin: Origin,
    pub unfinished: bool,
}

/// How far a run has been read, and the times of the first and the last event up to there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bookmark {
    pub seq: i64,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    /// The last session to read, if not all are wanted.
    pub until: Option<u32>,
    /// Whether the run has gone on after that session.
    pub is_outdated: bool,
}

impl Journal {
    pub(crate) fn write(layout: &Layout, _proof: &SupervisorLock) -> Result<Self> {
        // WAL maps a file into memory, which a shared folder may not allow.
        let mode = if disk::is_shared(layout.durable()) { "TRUNCATE" } else { "WAL" };
        let pragmas = &format!("PRAGMA journal_mode = {mode}; PRAGMA synchronous = FULL;");
        let store = Store::open_with(&layout.journal(), &FORMAT, pragmas)?;
        Ok(Self { store, position: layout.journal_position() })
    }

    /// Migrates an older journal. The lock's holder must do so before any [`Self::read`], which
    /// would otherwise look at the lock, and so drop it.
    pub(crate) fn upgrade(layout: &Layout, _proof: &SupervisorLock) -> Result<()> {
        Store::open_existing(&layout.journal(), &FORMAT).map(drop)
    }

    /// Opens the journal for reading. `None` before the first run.
    pub fn read(layout: &Layout) -> Result<Option<Self>> {
        machine::refuse_if_claimed_elsewhere(layout)?;
        // That supervisor would go on adding events of the old format.
        let may_migrate = || match lock::supervisor(layout) {
            None => Ok(()),
            Some(pid) => Err(Error::Environment(format!(
                "an older dualloop (pid {pid}) is running here, so its journal cannot be upgraded \
                 yet. Wait for it, or end it with `dualloop stop`."
            ))),
        };
        let store = Store::open_existing_if(&layout.journal(), &FORMAT, may_migrate)?;
        Ok(store.map(|store| Self { store, position: layout.journal_position() }))
    }

    /// Reads the whole journal, and fails if any of it is damaged.
    pub(crate) fn verify(&self) -> Result<()> {
        self.store.verify()?;
        self.runs()?.iter().try_for_each(|listed| self.load(&listed.origin).map(drop))
    }

    /// Whether the journal has the event that [`Self::last_event`] once returned.
    pub(crate) fn holds(&self, (seq, at): (i64, i64)) -> Result<bool> {
        let query = "SELECT 1 FROM events WHERE seq = ? AND at = ?";
        self.store.with(|db| Ok(db.query_row(query, [seq, at], |_| Ok(())).optional()?.is_some()))
    }

    /// The position saved in this state folder: what [`Self::last_event`] returned when a journal
    /// was last written with it.
    pub(crate) fn saved_position(layout: &Layout) -> Option<(i64, i64)> {
        serde_json::from_slice(&std::fs::read(layout.journal_position()).ok()?).ok()
    }

    /// All runs, starting with the one that was last worked on.
    pub fn runs(&self) -> Result<Vec<ListedRun>> {
        self.store.with(|db| {
            let mut query =
                db.prepare("SELECT origin, unfinished FROM runs ORDER BY opened DESC")?;
            let rows = query.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))?;
            rows.map(|row| {
                let (origin, unfinished) = row?;
                Ok(ListedRun {
                    origin: serde_json::from_str(&origin).map_err(unreadable)?,
                    unfinished,
                })
            })
            .collect()
        })
    }

    pub(crate) fn latest(&self) -> Result<Option<ListedRun>> {
        Ok(self.runs()?.into_iter().next())
    }

    /// The sequence number and time of the latest event. Together they tell this point in this
    /// journal from any other.
    pub(crate) fn last_event(&self) -> Result<(i64, i64)> {
        let query = "SELECT seq, at FROM events ORDER BY seq DESC LIMIT 1";
        self.store.with(|db| Ok(db.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?)))?))
    }

    pub fn load(&self, origin: &Origin) -> Result<State> {
        let mut state = State::new(origin.clone());
        self.catch_up(&mut state, &mut Bookmark::default())?;
        Ok(state)
    }

    /// Applies the run's events that come after the bookmark, and advances the bookmark.
    pub(crate) fn catch_up(&self, state: &mut State, bookmark: &mut Bookmark) -> Result<()> {
        let query = "SELECT seq, at, event FROM events WHERE run = ? AND seq > ? ORDER BY seq";
        self.store.with(|db| {
            let mut query = db.prepare(query)?;
            let mut rows = query.query(params![state.run.as_str(), bookmark.seq])?;
            while let Some(row) = rows.next()? {
                let at = Timestamp::from_millisecond(row.get(1)?).map_err(unreadable)?;
                let json = row.get_ref(2)?.as_str().map_err(unreadable)?;
                let has_ended = bookmark.until == Some(state.session.number);
                let event = serde_json::from_str(json).map_err(unreadable)?;
                let opens = matches!(event, Event::SessionOpened { .. });
                if has_ended && (opens || state.session.outcome.is_some()) {
                    bookmark.is_outdated = true;
                    break;
                }
                state.apply(at, &event);
                bookmark.seq = row.get(0)?;
                bookmark.first.get_or_insert(at);
                bookmark.last = Some(at);
            }
            Ok(())
        })
    }

    /// Each version of the run's plan, without the cost of loading the run.
    pub(crate) fn plans(&self, run: &RunId) -> Result<Vec<Plan>> {
        let query = r#"SELECT event FROM events WHERE run = ? AND event GLOB '{"plan_frozen"*'"#;
        self.store.with(|db| {
            let (mut query, mut plans) = (db.prepare(query)?, Vec::new());
            for json in query.query_map([run.as_str()], |row| row.get::<_, String>(0))? {
                if let Ok(Event::PlanFrozen { plan, .. }) = serde_json::from_str(&json?) {
                    plans.push(plan);
                }
            }
            Ok(plans)
        })
    }

    /// The run that the addition with this id has joined.
    pub(crate) fn run_that_took(&self, addition: &str) -> Result<Option<RunId>> {
        self.store.with(|db| {
            let run: Option<String> =
                db.query_row(RUN_THAT_TOOK, [addition], |row| row.get(0)).optional()?;
            run.map(|run| serde_json::from_str(&run).map_err(unreadable)).transpose()
        })
    }

    /// The sequence number of the run's latest event, or 0.
    pub(crate) fn last_seq(&self, run: &RunId) -> Result<i64> {
        let query = "SELECT coalesce(max(seq), 0) FROM events WHERE run = ?";
        self.store.with(|db| Ok(db.query_row(query, [run.as_str()], |row| row.get(0))?))
    }

    /// Makes this the latest run, and stores the events that open its session in the same
    /// transaction.
    pub(crate) fn open_session(&mut self, origin: &Origin, events: &[Entry]) -> Result<()> {
        self.store.change(|db| {
            db.execute(
                "INSERT OR REPLACE INTO runs VALUES \
                 (?, ?, (SELECT coalesce(max(opened), 0) + 1 FROM runs), 1)",
                [origin.run.as_str(), &serde_json::to_string(origin).map_err(unreadable)?],
            )?;
            insert(db, &origin.run, events)
        })?;
        self.save_position()
    }

    /// Stores all of the events or none. They are on the disk when it returns.
    pub(crate) fn append(&mut self, run: &RunId, events: &[Entry]) -> Result<()> {
        self.store.change(|db| insert(db, run, events))?;
        self.save_position()
    }

    /// Saves the position in the state folder. A failed write, as on a full disk, is ignored, since
    /// an older position is still valid.
    fn save_position(&self) -> Result<()> {
        let (seq, at) = self.last_event()?;
        _ = files::overwrite(&self.position, format!("[{seq},{at}]").as_bytes());
        Ok(())
    }

    /// Rewrites the paths of plans under `from` to lie under `to`, where the checkout is now.
    pub(crate) fn move_plans(&mut self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        const SOURCE: &str = "'$.plan_frozen.source'";
        self.store.change(|db| {
            let query =
                format!("SELECT seq, event ->> {SOURCE} AS path FROM events WHERE path NOTNULL");
            let mut query = db.prepare(&query)?;
            let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            for (seq, path) in rows.collect::<Result<Vec<(i64, String)>, _>>()? {
                let path = Utf8Path::new(&path);
                let is_moved = to.starts_with(from) && path.starts_with(to);
                if let Ok(rest) = path.strip_prefix(from)
                    && !is_moved
                {
                    let update = format!(
                        "UPDATE events SET event = json_set(event, {SOURCE}, ?) WHERE seq = ?"
                    );
                    db.execute(&update, params![to.join(rest).as_str(), seq])?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn forget(&mut self, run: &RunId) -> Result<()> {
        files::remove(&self.position)?;
        self.store.change(|db| {
            db.execute("DELETE FROM events WHERE run = ?", [run.as_str()])?;
            db.execute("DELETE FROM runs WHERE id = ?", [run.as_str()])?;
            Ok(())
        })
    }

    pub(crate) fn mark_finished(&self, run: &RunId) -> Result<()> {
        self.store.with(|db| {
            db.execute("UPDATE runs SET unfinished = 0 WHERE id = ?", [run.as_str()])?;
            Ok(())
        })
    }
}

pub(crate) type Entry = (Timestamp, Event);

fn insert(db: &Connection, run: &RunId, events: &[Entry]) -> Result<()> {
    let mut insert = db.prepare("INSERT INTO events (run, at, event) VALUES (?, ?, ?)")?;
    for (at, event) in events {
        let json = serde_json::to_string(event).map_err(unreadable)?;
        insert.execute(params![run.as_str(), at.as_millisecond(), json])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use dualloop_core::view::{PacketState, RunState, RunView};

    use super::*;

    /// A release wrote this journal, so it must never be edited. Its first line is the origin.
    const FORMAT_1: &str = include_str!("../../tests/journals/format-1.jsonl");

    #[test]
    fn an_addition_is_found_without_reading_every_event() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(&MIGRATIONS.concat()).unwrap();
        let explain = format!("EXPLAIN QUERY PLAN {RUN_THAT_TOOK}");
        let plan: String = db.query_row(&explain, ["1-1"], |row| row.get(3)).unwrap();
        assert!(plan.starts_with("SEARCH") && plan.contains("events_by_addition"), "{plan}");
    }

    #[test]
    fn a_journal_of_format_1_loads_whole() {
        const OLD: DatabaseFormat = DatabaseFormat { migrations: &[MIGRATIONS[0]], loss: "" };
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(folder.path()).unwrap().join("journal.db");
        let (origin, events) = FORMAT_1.split_once('\n').unwrap();
        let fill = |db: &Connection| {
            db.execute("INSERT INTO runs VALUES (?1 ->> 'run', ?1, 1, 1)", [origin])?;
            let insert = "INSERT INTO events (run, at, event) VALUES (? ->> 'run', 0, ?)";
            Ok(events
                .lines()
                .try_for_each(|event| db.execute(insert, [origin, event]).map(drop))?)
        };
        Store::open(&path, &OLD).unwrap().with(fill).unwrap();

        let journal = Journal {
            store: Store::open(&path, &FORMAT).unwrap(),
            position: path.with_extension("json"),
        };
        let state = journal.load(&journal.latest().unwrap().unwrap().origin).unwrap();
        let view = RunView::new(&state, false, Timestamp::UNIX_EPOCH);
        let packets: Vec<_> =
            view.packets.iter().map(|p| (p.state, p.attempts, p.merged)).collect();
        let expected = [
            (PacketState::Done, 2, true),
            (PacketState::Done, 1, true),
            (PacketState::Failed, 2, false),
            (PacketState::Skipped, 0, false),
        ];
        assert_eq!(packets, expected);
        assert_eq!((view.state, view.usage.cost_usd), (Some(RunState::Failed), Some(1.25)));
    }
}
