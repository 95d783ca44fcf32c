//! The spool, `.dualloop/bridge/`: the files through which a checkout and its bridge communicate.
//!
//! The two may share nothing but this folder, so each step is a plain rename or a whole new file.
//! The checkout writes `TOKEN.request`. The bridge renames it to `TOKEN.taken`, writes
//! `TOKEN.outcome`, and removes `TOKEN.taken`. Neither side trusts what the other wrote.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::action::{Action, ActionState, End};
use dualloop_core::base::id::digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::store::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files::{self, if_present};

pub(crate) const FOLDER: &str = ".dualloop/bridge";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) const REQUEST: &str = "request";
pub(super) const TAKEN: &str = "taken";
const OUTCOME: &str = "outcome";

/// An action request as it is written to the spool. It has no command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpooledRequest {
    /// The request's permanent id, which does not depend on where the folder is mounted.
    pub(super) token: String,
    pub name: String,
    pub input: String,
    pub requested_by: String,
}

pub(super) struct Spool {
    root: Utf8PathBuf,
}

impl Spool {
    pub fn of(layout: &Layout) -> Self {
        Self::at(layout.root())
    }

    pub fn at(root: &Utf8Path) -> Self {
        Self { root: root.into() }
    }

    /// The checkout's side of the protocol: reads the outcome if there is one, or else makes sure
    /// that the request is in the spool.
    pub fn exchange(&self, action: &mut Action) -> Result<()> {
        let token = token(action);
        // Test for the stages in order, so that a request that is moving on is not missed.
        let is_there = |stage| files::exists(self.path(&token, stage));
        if action.end.is_some() {
            return Ok(());
        }
        let (is_queued, is_taken) = (is_there(REQUEST), is_there(TAKEN));
        action.started |= is_taken;
        if is_there(OUTCOME) {
            let outcome = self.path(&token, OUTCOME);
            let end = read::<End>(&outcome).ok().filter(|end| end.state != ActionState::Pending);
            action.end =
                Some(end.unwrap_or_else(|| End::unknown("the bridge's answer is unreadable")));
            return files::remove(outcome);
        }
        if is_queued || is_taken {
            return Ok(());
        }
        // The request is new, or was lost to a `git clean`. A bridge that has already run it
        // answers with the recorded outcome.
        let request = action.request.clone();
        let path = self.path(&token, REQUEST);
        let spooled = SpooledRequest {
            token,
            name: request.name,
            input: request.input,
            requested_by: request.requested_by,
        };
        self.make()?;
        files::replace_json(&path, &spooled)
    }

    /// Removes the request. Returns `false` if it is gone, as when the bridge has taken it.
    pub fn withdraw(&self, action: &Action) -> Result<bool> {
        let path = self.path(&token(action), REQUEST);
        Ok(if_present(fs::remove_file(&path)).doing("remove", path)?.is_some())
    }

    /// The files at that stage, oldest first.
    pub fn files(&self, stage: &str) -> Result<Vec<Utf8PathBuf>> {
        let folder = self.root.join(FOLDER);
        if !files::exists(&folder) {
            return Ok(Vec::new());
        }
        self.refuse_links()?;
        let entries = folder.read_dir_utf8().doing("read", &folder)?.flatten();
        let mut found: Vec<_> = entries.map(|entry| entry.into_path()).collect();
        found.retain(|path| path.extension() == Some(stage));
        found.sort_by_cached_key(|path| path.symlink_metadata().and_then(|m| m.modified()).ok());
        Ok(found)
    }

    /// Claims the request. Returns `false` if the checkout withdrew it, or another bridge took it.
    pub fn take(&self, token: &str) -> Result<bool> {
        self.refuse_links()?;
        let path = self.path(token, REQUEST);
        let taken = if_present(fs::rename(&path, self.path(token, TAKEN)));
        Ok(taken.doing("rename", path)?.is_some())
    }

    pub fn answer(&self, token: &str, end: &End) -> Result<()> {
        self.refuse_links()?;
        files::replace_json(&self.path(token, OUTCOME), end)?;
        let remove = |stage| if_present(fs::remove_file(self.path(token, stage)));
        remove(REQUEST).and(remove(TAKEN)).map(drop).doing("tidy", self.root.join(FOLDER))
    }

    /// Creates the folder. It gets the checkout's owner and permissions where possible, so that
    /// whoever can write the checkout can write the spool.
    fn make(&self) -> Result<()> {
        let folder = self.root.join(FOLDER);
        if !files::exists(&folder) {
            files::make_folder(&folder)?;
            let root = self.root.metadata().doing("read", &self.root)?;
            _ = chown(&folder, Some(root.uid()), Some(root.gid()));
            _ = fs::set_permissions(&folder, root.permissions());
        }
        Ok(())
    }

    fn refuse_links(&self) -> Result<()> {
        match files::is_reachable(&self.root, &Path::new(FOLDER).join(REQUEST)) {
            true => Ok(()),
            false => Err(Error::Environment(format!(
                "{} is gone, or is not a plain folder. The bridge follows no link there.",
                self.root.join(FOLDER)
            ))),
        }
    }

    fn path(&self, token: &str, stage: &str) -> Utf8PathBuf {
        self.root.join(FOLDER).join(format!("{token}.{stage}"))
    }
}

impl SpooledRequest {
    pub(super) fn read(path: &Utf8Path) -> io::Result<Self> {
        let spooled: Self = read(path)?;
        let is_token =
            spooled.token.len() <= 64 && spooled.token.bytes().all(|b| b.is_ascii_hexdigit());
        match is_token && path.file_stem() == Some(&spooled.token) {
            true => Ok(spooled),
            false => Err(io::Error::other("its token is not its name")),
        }
    }
}

fn token(action: &Action) -> String {
    digest(format!("{} {}", action.request.key, action.requested))
}

fn read<T: DeserializeOwned>(path: &Utf8Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&files::read_at_most(files::open_untrusted(path)?, MAX_FILE_BYTES)?)?)
}
