//! Stores how far each schedule has been handled. Daemons update it in a transaction, so each
//! firing is claimed once.

use dualloop_core::base::id::PacketId;
use dualloop_core::task::{Cursor, Missed, ScheduleStep};
use rusqlite::{OptionalExtension, params};
use serde::de::DeserializeOwned;

use super::TaskHistory;
use crate::sys::error::Result;
use crate::sys::sqlite::unreadable;

impl TaskHistory {
    /// Passes the task's cursor to `decide`, and stores the resulting step atomically.
    pub(crate) fn advance(
        &self,
        task: &PacketId,
        decide: impl FnOnce(Option<&Cursor>) -> Result<ScheduleStep>,
    ) -> Result<ScheduleStep> {
        self.store.change(|_| {
            let stored: Option<Cursor> =
                self.one("SELECT cursor FROM cursors WHERE task = ?", task)?;
            let step = decide(stored.as_ref())?;
            let mut follows = stored.as_ref().map(|cursor| cursor.handled);
            for missed in &step.missed {
                self.add_missed(task, missed, follows.replace(missed.last))?;
            }
            if stored.as_ref() != Some(&step.cursor) {
                self.store_cursor(task.as_str(), &step.cursor)?;
            }
            Ok(step)
        })
    }

    /// Retires the schedule of every task that is not kept, so that one which comes back starts
    /// afresh.
    pub(crate) fn retire_all_but(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        self.store.change(|db| {
            let mut query = db.prepare("SELECT task, cursor FROM cursors")?;
            let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let rows: Vec<(String, String)> = rows.collect::<Result<_, _>>()?;
            for (task, json) in rows.iter().filter(|(task, _)| !is_kept(task)) {
                let cursor: Cursor = serde_json::from_str(json).map_err(unreadable)?;
                self.store_cursor(task, &cursor.retired())?;
            }
            Ok(())
        })
    }

    /// The sequence number of the task's latest execution, or 0. It rises with each execution.
    pub(crate) fn last_execution(&self, task: &PacketId) -> Result<i64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM executions WHERE task = ?";
        self.store.with(|db| Ok(db.query_row(sql, [task.as_str()], |row| row.get(0))?))
    }

    /// Records missed firings. Extends the latest record instead of adding one, if it has the same
    /// reason and ends with the firing that these follow.
    fn add_missed(
        &self,
        task: &PacketId,
        missed: &Missed,
        follows: Option<jiff::Timestamp>,
    ) -> Result<()> {
        const LATEST: &str = "seq = (SELECT max(seq) FROM missed WHERE task = ?1)";
        let before = self.one(&format!("SELECT missed FROM missed WHERE {LATEST}"), task)?;
        let before =
            before.filter(|b: &Missed| b.reason == missed.reason && Some(b.last) == follows);
        let (sql, missed) = match before {
            Some(before) => {
                (format!("UPDATE missed SET missed = ?2 WHERE {LATEST}"), before.and(missed))
            }
            None => ("INSERT INTO missed (task, missed) VALUES (?, ?)".into(), missed.clone()),
        };
        let json = serde_json::to_string(&missed).map_err(unreadable)?;
        self.store.with(|db| Ok(db.execute(&sql, params![task.as_str(), json]).map(drop)?))
    }

    fn store_cursor(&self, task: &str, cursor: &Cursor) -> Result<()> {
        let json = serde_json::to_string(cursor).map_err(unreadable)?;
        self.store.with(|db| {
            db.execute("REPLACE INTO cursors (task, cursor) VALUES (?, ?)", [task, &json])?;
            Ok(())
        })
    }

    fn one<T: DeserializeOwned>(&self, sql: &str, task: &PacketId) -> Result<Option<T>> {
        self.store.with(|db| {
            let json = db.query_row(sql, [task.as_str()], |row| row.get::<_, String>(0));
            json.optional()?.map(|json| serde_json::from_str(&json).map_err(unreadable)).transpose()
        })
    }
}
