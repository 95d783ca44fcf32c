//! A SQLite file with a format version. The kernel and SQLite keep its writers apart.
//!
//! The connection is reachable only through closures, so that every error names the file and says
//! how to recover.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::text::{one_line, shell_word};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::error::{Error, Result};
use super::files;

const BUSY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub(crate) struct DatabaseFormat {
    /// The SQL that migrates a file from each format to the next, starting from an empty file. Only
    /// ever append to it.
    pub migrations: &'static [&'static str],
    /// A sentence that tells the user what is lost without the file.
    pub loss: &'static str,
}

pub(crate) struct Store {
    db: Connection,
    path: Utf8PathBuf,
    format: &'static DatabaseFormat,
}

impl Store {
    /// Opens the file, creating it if needed.
    pub(crate) fn open(path: &Utf8Path, format: &'static DatabaseFormat) -> Result<Self> {
        Self::open_with(path, format, "")
    }

    /// Like [`Self::open`], with pragmas that must run before any migration.
    pub(crate) fn open_with(
        path: &Utf8Path,
        format: &'static DatabaseFormat,
        pragmas: &str,
    ) -> Result<Self> {
        path.parent().map_or(Ok(()), files::make_folder)?;
        let store = Self::connect(path, format, OpenFlags::default())?;
        store.with(|db| Ok(db.execute_batch(pragmas)?))?;
        store.migrate()
    }

    /// Opens the file without creating it. `None` if nothing has been stored yet.
    pub(crate) fn open_existing(
        path: &Utf8Path,
        format: &'static DatabaseFormat,
    ) -> Result<Option<Self>> {
        Self::open_existing_if(path, format, || Ok(()))
    }

    /// Like [`Self::open_existing`], but calls `may_migrate` before it changes an older format.
    pub(crate) fn open_existing_if(
        path: &Utf8Path,
        format: &'static DatabaseFormat,
        may_migrate: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        // Not read-only: after a crash, the first to open it has to recover the log.
        let store =
            Self::connect(path, format, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        match store.pending()?.len() {
            0 => Ok(Some(store)),
            pending if pending == format.migrations.len() => Ok(None),
            _ => may_migrate().and_then(|()| store.migrate()).map(Some),
        }
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&self.db).map_err(|error| add_file_context(error, &self.path, self.format))
    }

    /// Runs `work` in a transaction that excludes other writers.
    pub(crate) fn change<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    /// Reads the whole file, and fails if any of it is damaged.
    pub(crate) fn verify(&self) -> Result<()> {
        self.with(|db| {
            match db.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0))? {
                verdict if verdict == "ok" => Ok(()),
                verdict => Err(StoreError::of(Kind::Damaged, verdict)),
            }
        })
    }

    fn connect(path: &Utf8Path, format: &'static DatabaseFormat, flags: OpenFlags) -> Result<Self> {
        let db = Connection::open_with_flags(path, flags)
            .and_then(|db| db.busy_timeout(BUSY_TIMEOUT).map(|()| db))
            .map_err(|error| add_file_context(error.into(), path, format))?;
        Ok(Self { db, path: path.into(), format })
    }

    fn migrate(self) -> Result<Self> {
        if !self.pending()?.is_empty() {
            self.change(|db| {
                // Checked again, since another process may have migrated it first.
                db.execute_batch(&self.pending()?.concat())?;
                Ok(db.pragma_update(None, "user_version", self.format.migrations.len() as i64)?)
            })?;
        }
        Ok(self)
    }

    fn pending(&self) -> Result<&'static [&'static str]> {
        self.with(|db| {
            let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            let migrations = self.format.migrations;
            migrations.get(found as usize..).ok_or_else(|| {
                let known = migrations.len();
                let cause = format!("has format {found}, and this dualloop reads up to {known}");
                StoreError::of(Kind::Newer, cause)
            })
        })
    }
}

#[derive(Debug)]
pub struct StoreError {
    kind: Kind,
    cause: String,
    /// The file's path and [`DatabaseFormat::loss`], filled in when the error leaves the [`Store`].
    file: Option<(Utf8PathBuf, &'static str)>,
}

#[derive(Debug)]
enum Kind {
    /// The cause lies outside the file, as with a lock or a full disk.
    Unusable,
    Damaged,
    /// This release cannot parse one of its records.
    Unreadable,
    Newer,
}

impl StoreError {
    fn of(kind: Kind, cause: impl fmt::Display) -> Error {
        Error::Store(Self { kind, cause: one_line(&cause.to_string(), 200), file: None })
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, cause, file } = self;
        let Some((path, loss)) = file else { return write!(f, "cannot use a database: {cause}") };
        match kind {
            Kind::Unusable => return write!(f, "cannot use {path}: {cause}"),
            Kind::Newer => return write!(f, "{path} {cause}. Upgrade dualloop."),
            Kind::Damaged => write!(f, "{path} is damaged: {cause}. Restore")?,
            Kind::Unreadable => write!(
                f,
                "{path} is damaged, or a newer dualloop wrote it: {cause}. \
                 Upgrade dualloop, restore"
            )?,
        }
        let (from, to) = (shell_word(path), shell_word(format!("{path}.damaged")));
        write!(f, " it from a backup, or set it aside with `mv {from} {to}`. {loss}")
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            // Our statements are correct, so a missing table or a wrong type means damage.
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                Kind::Damaged
            }
            Some(_) => Kind::Unusable,
        };
        StoreError::of(kind, error)
    }
}

pub(crate) fn unreadable(error: impl fmt::Display) -> Error {
    StoreError::of(Kind::Unreadable, error)
}

fn add_file_context(mut error: Error, path: &Utf8Path, format: &DatabaseFormat) -> Error {
    if let Error::Store(StoreError { file, .. }) = &mut error {
        file.get_or_insert_with(|| (path.into(), format.loss));
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_a_newer_format_is_refused_by_its_name() {
        const OLD: DatabaseFormat =
            DatabaseFormat { migrations: &["CREATE TABLE a (x);"], loss: "" };
        const NEW: DatabaseFormat = DatabaseFormat {
            migrations: &["CREATE TABLE a (x);", "CREATE TABLE b (x);"],
            loss: "",
        };
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(folder.path()).unwrap().join("tasks.db");
        Store::open(&path, &NEW).unwrap();
        let message = Store::open(&path, &OLD).err().unwrap().to_string();
        assert!(message.contains("tasks.db has format 2"), "{message}");
        assert!(!message.contains("journal"), "{message}");
    }
}
