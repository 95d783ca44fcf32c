//! The stored actions. Every change is one transaction, so two processes never both decide.

use camino::Utf8PathBuf;
use dualloop_core::action::{Action, ActionInvocation, End};
use dualloop_core::base::id::RunId;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};

use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::sqlite::{DatabaseFormat, Store, unreadable};

const FORMAT: DatabaseFormat = DatabaseFormat {
    migrations: MIGRATIONS,
    loss: "Without it, pending actions are forgotten, and those of a resumed run wait for \
           your approval.",
};
const MIGRATIONS: &[&str] = &["
    CREATE TABLE actions (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, open INTEGER NOT NULL, action TEXT NOT NULL
    );
    CREATE INDEX open_actions ON actions (open);"];

/// How many ended actions are still listed.
const MAX_ENDED_LISTED: u32 = 50;

pub(super) struct Ledger {
    store: Store,
}

impl Ledger {
    pub fn path(layout: &Layout) -> Utf8PathBuf {
        layout.shared("actions.db")
    }

    pub fn open(layout: &Layout) -> Result<Self> {
        Ok(Self { store: Store::open(&Self::path(layout), &FORMAT)? })
    }

    pub fn open_existing(layout: &Layout) -> Result<Option<Self>> {
        Ok(Store::open_existing(&Self::path(layout), &FORMAT)?.map(|store| Self { store }))
    }

    pub fn verify(&self) -> Result<()> {
        self.store.verify()?;
        self.store.with(|db| select(db, "true", [])).map(drop)
    }

    /// Stores the request unless its key is known. Returns the action with that key, new or not.
    pub fn add(
        &mut self,
        layout: &Layout,
        request: ActionInvocation,
        is_declared: bool,
        refusal: Option<String>,
    ) -> Result<Action> {
        self.store.change(|db| {
            if let Some(known) = select(db, "key = ?", [&request.key])?.pop() {
                return Ok(known);
            }
            let action = Action {
                id: db.query_row("SELECT coalesce(max(id), 0) + 1 FROM actions", [], |row| {
                    row.get(0)
                })?,
                request,
                is_declared,
                instance: layout.instance().map(Into::into),
                requested: Timestamp::now(),
                started: false,
                announced: false,
                end: refusal.map(End::rejected),
                ended: None,
            };
            write(db, &action)?;
            Ok(action)
        })
    }

    pub fn find(&self, id: u32) -> Result<Option<Action>> {
        self.store.with(|db| Ok(select(db, "id = ?", [id])?.pop()))
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Action>> {
        self.store.with(|db| Ok(select(db, "key = ?", [key])?.pop()))
    }

    pub fn current(&self) -> Result<Vec<Action>> {
        let latest = "SELECT id FROM actions WHERE open = 0 ORDER BY id DESC LIMIT ?";
        self.store
            .with(|db| select(db, &format!("open = 1 OR id IN ({latest})"), [MAX_ENDED_LISTED]))
    }

    /// All the actions that the run's workers have requested.
    pub fn of_run(&self, run: &RunId) -> Result<Vec<Action>> {
        self.store.with(|db| select(db, "key GLOB ?", [format!("{run}/*")]))
    }

    /// Applies `change` to the action's current state. No other process can change it meanwhile.
    pub fn update(
        &mut self,
        id: u32,
        change: impl FnOnce(&mut Action) -> Result<()>,
    ) -> Result<Action> {
        self.store.change(|db| {
            let before =
                select(db, "id = ?", [id])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            let mut action = before.clone();
            change(&mut action)?;
            if action.end != before.end {
                action.ended = Some(Timestamp::now());
            }
            if action != before {
                write(db, &action)?;
            }
            Ok(action)
        })
    }
}

fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Action>> {
    let mut query =
        db.prepare(&format!("SELECT action FROM actions WHERE {condition} ORDER BY id"))?;
    let rows = query.query_map(values, |row| row.get::<_, String>(0))?;
    rows.map(|json| serde_json::from_str(&json?).map_err(unreadable)).collect()
}

fn write(db: &Connection, action: &Action) -> Result<()> {
    let json = serde_json::to_string(action).map_err(unreadable)?;
    db.execute(
        "INSERT OR REPLACE INTO actions (id, key, open, action) VALUES (?, ?, ?, ?)",
        params![action.id, action.request.key, action.end.is_none(), json],
    )?;
    Ok(())
}
