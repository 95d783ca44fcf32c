//! The host's side of actions. It reads neither the checkout's settings nor its git directory.
//!
//! What it has started is remembered outside the shared folder: a file for each request, which
//! is empty until the start, then holds a blank, and at last the outcome.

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
    memory: Utf8PathBuf,
}

/// A request that the bridge has not seen the end of.
pub struct Waiting {
    /// Made from all that is shown, so that approving by it allows nothing else.
    pub id: String,
    pub spooled: SpooledRequest,
    /// The bridge's own, if it has one of that name.
    pub declared: Option<ActionDefinition>,
}

#[derive(Default)]
pub struct Round {
    pub waiting: Vec<Waiting>,
    /// Requests that had been started before, and were answered from memory.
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
        // Not among the sites' folders, which `clean` may remove.
        let memory = places::user_state()?.join("dualloop-bridge");
        files::make_folder(&memory)?;
        Ok(Self { root: root.into(), spool: Spool::at(root), memory })
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// `own` are the settings of the bridge's user alone.
    pub fn look(&self, own: &Settings) -> Result<Round> {
        let mut round = Round::default();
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
            match self.recall(&spooled)? {
                Some((_, Some(end))) => {
                    self.spool.answer(&spooled.token, &end)?;
                    round.recalled.push((spooled, end));
                }
                Some((_, None)) if path.extension() == Some(REQUEST) => {
                    round.waiting.push(self.waiting(spooled, own));
                }
                // Another bridge is at it.
                _ => {}
            }
        }
        Ok(round)
    }

    /// `None` if it was withdrawn, or another bridge was first.
    pub fn run(&self, Waiting { spooled, declared, .. }: &Waiting) -> Result<Option<End>> {
        let action = declared.as_ref().ok_or_else(|| Error::Usage(undeclared(&spooled.name)))?;
        self.settle(spooled, || perform(&action.command, &spooled.input, &self.root))
    }

    pub fn reject(&self, waiting: &Waiting) -> Result<Option<End>> {
        self.settle(&waiting.spooled, || End::rejected("It was rejected on the host."))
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

    fn settle(&self, spooled: &SpooledRequest, act: impl FnOnce() -> End) -> Result<Option<End>> {
        let Some((mut note, None)) = self.recall(spooled)? else { return Ok(None) };
        let mut remember = |text: &[u8]| {
            let written = note.write_all(text).and_then(|()| note.sync_all());
            written.and_then(|()| File::open(&self.memory)?.sync_all()).doing("write", &self.memory)
        };
        remember(b" ")?;
        let taken = self.spool.take(&spooled.token);
        if !matches!(taken, Ok(true)) {
            note.set_len(0).doing("write", &self.memory)?;
            return taken.map(|_| None);
        }
        let end = act();
        failpoint::pass("action-performed");
        remember(&serde_json::to_vec(&end).unwrap_or_default())?;
        self.spool.answer(&spooled.token, &end)?;
        Ok(Some(end))
    }

    /// The request's note, locked, and its end if it was ever started. `None` if the note is in use.
    fn recall(&self, spooled: &SpooledRequest) -> Result<Option<(File, Option<End>)>> {
        let path = self.memory.join(&spooled.token);
        let note = File::options().read(true).append(true).create(true).open(&path);
        let mut note = note.doing("open", &path)?;
        match note.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(Into::into).doing("lock", &path)?,
        }
        let mut text = Vec::new();
        note.read_to_end(&mut text).doing("read", &path)?;
        let cut_off = |_| End::unknown("the bridge was ended while it ran");
        let end = (!text.is_empty()).then(|| serde_json::from_slice(&text).unwrap_or_else(cut_off));
        Ok(Some((note, end)))
    }
}

/// Why the bridge cannot run an action of that name, and the way out.
pub fn undeclared(name: &str) -> String {
    let file = places::user_settings().unwrap_or_else(|| "your config.toml".into());
    format!(
        "{file} has no `[actions.{}]` with a `command`. Add it there, or reject the request.",
        name.escape_debug()
    )
}
