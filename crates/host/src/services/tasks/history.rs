//! Stores every execution of every task in a checkout, and every missed firing.

use dualloop_core::base::id::PacketId;
use dualloop_core::task::{Backoff, Cursor, Execution, ExecutionOutcome, Missed};
use rusqlite::Connection;
use serde::de::DeserializeOwned;

use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::sqlite::{DatabaseFormat, Store, unreadable};

const FILE: &str = "tasks.db";
const FORMAT: DatabaseFormat = DatabaseFormat {
    migrations: MIGRATIONS,
    loss: "Without it, the tasks' histories are forgotten, so `once_per` lets each run once more.",
};
const MIGRATIONS: &[&str] = &["
    CREATE TABLE executions (seq INTEGER PRIMARY KEY, task TEXT NOT NULL, execution TEXT NOT NULL);
    CREATE INDEX executions_by_task ON executions (task);
    CREATE TABLE missed (seq INTEGER PRIMARY KEY, task TEXT NOT NULL, missed TEXT NOT NULL);
    CREATE INDEX missed_by_task ON missed (task);
    CREATE TABLE cursors (task TEXT PRIMARY KEY, cursor TEXT NOT NULL);"];

pub struct TaskHistory {
    pub(super) store: Store,
}

impl TaskHistory {
    pub fn open(layout: &Layout) -> Result<Self> {
        Ok(Self { store: Store::open(&layout.shared(FILE), &FORMAT)? })
    }

    /// Reads all that is stored, and fails if any is damaged.
    pub(crate) fn verify(layout: &Layout) -> Result<()> {
        let Some(store) = Store::open_existing(&layout.shared(FILE), &FORMAT)? else {
            return Ok(());
        };
        store.verify()?;
        store.with(|db| {
            read_all::<Execution>(db, "SELECT execution FROM executions")?;
            read_all::<Missed>(db, "SELECT missed FROM missed")?;
            read_all::<Cursor>(db, "SELECT cursor FROM cursors")
        })
    }

    /// The task's executions, oldest first.
    pub fn of(&self, task: &PacketId) -> Result<Vec<Execution>> {
        let mut all = Vec::new();
        self.latest(task, |execution| {
            all.push(execution.clone());
            false
        })?;
        all.reverse();
        Ok(all)
    }

    /// The latest execution for which `fits` holds. Earlier ones are not read.
    pub fn latest(
        &self,
        task: &PacketId,
        mut fits: impl FnMut(&Execution) -> bool,
    ) -> Result<Option<Execution>> {
        self.store.with(|db| {
            let mut query =
                db.prepare("SELECT execution FROM executions WHERE task = ? ORDER BY seq DESC")?;
            let mut rows = query.query([task.as_str()])?;
            while let Some(row) = rows.next()? {
                let execution =
                    serde_json::from_str(&row.get::<_, String>(0)?).map_err(unreadable)?;
                if fits(&execution) {
                    return Ok(Some(execution));
                }
            }
            Ok(None)
        })
    }

    /// The task's missed firings, oldest first.
    pub fn missed(&self, task: &PacketId) -> Result<Vec<Missed>> {
        self.store.with(|db| {
            let mut query = db.prepare("SELECT missed FROM missed WHERE task = ? ORDER BY seq")?;
            let rows = query.query_map([task.as_str()], |row| row.get::<_, String>(0))?;
            rows.map(|json| serde_json::from_str(&json?).map_err(unreadable)).collect()
        })
    }

    pub fn backoff(&self, task: &PacketId) -> Result<Option<Backoff>> {
        let (mut failures, mut latest) = (0, None);
        self.latest(task, |execution| {
            let has_failed = execution.outcome == ExecutionOutcome::Failed;
            failures += u32::from(has_failed);
            latest.get_or_insert(execution.started);
            !has_failed
        })?;
        Ok(latest.and_then(|latest| Backoff::after(failures, latest)))
    }

    pub(crate) fn add(&self, task: &PacketId, execution: &Execution) -> Result<()> {
        self.store.with(|db| {
            let json = serde_json::to_string(execution).map_err(unreadable)?;
            db.execute(
                "INSERT INTO executions (task, execution) VALUES (?, ?)",
                [task.as_str(), &json],
            )?;
            Ok(())
        })
    }
}

fn read_all<T: DeserializeOwned>(db: &Connection, query: &str) -> Result<()> {
    let mut query = db.prepare(query)?;
    let mut rows = query.query_map([], |row| row.get::<_, String>(0))?;
    rows.try_for_each(|json| serde_json::from_str::<T>(&json?).map(drop).map_err(unreadable))
}
