//! The bridge, which runs on the host the actions that a checkout requests. It reads neither the
//! checkout's settings nor its git directory.
//!
//! It records what it has started outside the shared folder, in one file for each request. The file
//! is empty until the start, then holds a space, and finally the outcome.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::action::End;
use dualloop_core::base::id::digest;
use dualloop_core::config::{ActionDefinition, Settings};

use super::perform::perform;
pub use super::spool::SpooledRequest;
use super::spool::{REQUEST, Spool, TAKEN};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::{failpoint, files, places};

pub struct Bridge {
    root: Utf8PathBuf,
    spool: Spool,
    records: Utf8PathBuf,
}

/// A request that has not been run or rejected yet.
pub struct Waiting {
    /// A digest of all that the user is shown, so that approving this id allows nothing else.
    pub id: String,
    pub spooled: SpooledRequest,
    /// The bridge's own definition of the action, if it has one of that name.
    pub declared: Option<ActionDefinition>,
}

/// What one poll of the spool found.
#[derive(Default)]
pub struct PollResult {
    pub waiting: Vec<Waiting>,
    /// Requests that had been started before, and were answered with their recorded outcome.
    pub recalled: Vec<(SpooledRequest, End)>,
    pub warnings: Vec<String>,
}

impl Bridge {
    /// Serves the checkout that `folder` is in.
    pub fn new(folder: &Utf8Path) -> Result<Self> {
        let folder = folder.canonicalize_utf8().doing("find", folder)?;
        let is_root =
            |path: &&Utf8Path| [".dualloop", ".git"].iter().any(|n| files::exists(path.join(n)));
        let root = folder.ancestors().find(is_root).ok_or_else(|| {
            Error::Usage(format!(
                "{folder} is in no checkout. Name the shared one: `dualloop bridge FOLDER`."
            ))
        })?;
        // Not among the instances' folders, which `clean` may remove.
        let records = places::user_state()?.join("dualloop-bridge");
        files::make_folder(&records)?;
        Ok(Self { root: root.into(), spool: Spool::at(root), records })
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Reads the spool, and answers the requests that were started before. `own` holds only the
    /// settings of the bridge's user.
    pub fn poll(&self, own: &Settings) -> Result<PollResult> {
        let mut round = PollResult::default();
        for path in [self.spool.files(TAKEN)?, self.spool.files(REQUEST)?].concat() {
            let spooled = match SpooledRequest::read(&path) {
                Ok(spooled) => spooled,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => {
                    round
                        .warnings
                        .push(format!("{path} is no request, and is left alone: {error}"));
                    continue;
                }
            };
            match self.lock_record(&spooled)? {
                Some((_, Some(end))) => {
                    self.spool.answer(&spooled.token, &end)?;
                    round.recalled.push((spooled, end));
                }
                Some((_, None)) if path.extension() == Some(REQUEST) => {
                    round.waiting.push(self.waiting(spooled, own));
                }
                // Another bridge is handling it.
                _ => {}
            }
        }
        Ok(round)
    }

    /// Runs the action. `None` if the request was withdrawn, or another bridge took it first.
    pub fn run(&self, Waiting { spooled, declared, .. }: &Waiting) -> Result<Option<End>> {
        let action = declared.as_ref().ok_or_else(|| Error::Usage(undeclared(&spooled.name)))?;
        self.finish(spooled, || perform(&action.command, &spooled.input, &self.root))
    }

    pub fn reject(&self, waiting: &Waiting) -> Result<Option<End>> {
        self.finish(&waiting.spooled, || End::rejected("It was rejected on the host."))
    }

    fn waiting(&self, spooled: SpooledRequest, own: &Settings) -> Waiting {
        let declared =
            own.actions.get(&spooled.name).filter(|own| !own.command.is_empty()).cloned();
        let shown =
            format!("{:?}", (&self.root, &spooled, declared.as_ref().map(|own| &own.command)));
        // Two digests, since the other side chooses the text and could find a collision of one.
        let id = digest(&shown) + &digest(shown + ".");
        Waiting { id, spooled, declared }
    }

    fn finish(&self, spooled: &SpooledRequest, act: impl FnOnce() -> End) -> Result<Option<End>> {
        let Some((mut record, None)) = self.lock_record(spooled)? else { return Ok(None) };
        let mut write_synced = |text: &[u8]| {
            let written = record.write_all(text).and_then(|()| record.sync_all());
            written
                .and_then(|()| File::open(&self.records)?.sync_all())
                .doing("write", &self.records)
        };
        write_synced(b" ")?;
        let taken = self.spool.take(&spooled.token);
        if !matches!(taken, Ok(true)) {
            record.set_len(0).doing("write", &self.records)?;
            return taken.map(|_| None);
        }
        let end = act();
        failpoint::pass("action-performed");
        write_synced(&serde_json::to_vec(&end).unwrap_or_default())?;
        self.spool.answer(&spooled.token, &end)?;
        Ok(Some(end))
    }

    /// Locks the request's record, and returns it with the outcome if the request was ever started.
    /// `None` if another process has the lock.
    fn lock_record(&self, spooled: &SpooledRequest) -> Result<Option<(File, Option<End>)>> {
        let path = self.records.join(&spooled.token);
        let record = File::options().read(true).append(true).create(true).open(&path);
        let mut record = record.doing("open", &path)?;
        match record.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(Into::into).doing("lock", &path)?,
        }
        let mut text = Vec::new();
        record.read_to_end(&mut text).doing("read", &path)?;
        let interrupted = |_| End::unknown("the bridge was ended while it ran");
        let end =
            (!text.is_empty()).then(|| serde_json::from_slice(&text).unwrap_or_else(interrupted));
        Ok(Some((record, end)))
    }
}

/// The message for an action that the bridge's settings do not declare, with the remedy.
pub fn undeclared(name: &str) -> String {
    let file = places::user_settings().unwrap_or_else(|| "your config.toml".into());
    format!(
        "{file} has no `[actions.{}]` with a `command`. Add it there, or reject the request.",
        name.escape_debug()
    )
}
