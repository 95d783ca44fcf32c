//! Frees disk space: all at once for `clean`, and a little when a new run starts.
//!
//! Nothing here removes the only copy of any work. The caller holds the supervisor's lock.

mod refs;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::id::RunId;

pub use self::refs::{KeptBranch, Pruned};
use crate::git::Repo;
use crate::store::journal::Journal;
use crate::store::layout::{Layout, checkouts_of};
use crate::store::state_folder::{self, Abandoned};
use crate::sys::error::Result;
use crate::sys::files;

/// A finished run's logs and handoffs expire once it is both this old and behind this many runs.
const RETENTION: Duration = Duration::from_secs(14 * 24 * 60 * 60);
const LATEST_RUNS: usize = 20;

/// What `clean` did. Sizes are in bytes.
#[derive(Default)]
pub struct Cleaned {
    /// Whether it first had to save the work that a dead supervisor left.
    pub recovered: bool,
    pub checkouts: u64,
    pub logs: u64,
    /// The size of the removed state folders of repositories that are gone.
    pub abandoned: u64,
    pub refs: Pruned,
    /// The number of unfinished runs, which keep their logs.
    pub unfinished: usize,
    /// Folders that may hold a worker's files of which there is no other copy.
    pub unsaved: Vec<Utf8PathBuf>,
}

/// Removes the checkouts, the merged refs and the logs of finished runs. Whatever a dead supervisor
/// left of the latest run must have been recovered first.
pub(crate) fn clean(
    repo: &Repo,
    layout: &Layout,
    journal: &Journal,
    cleaned: &mut Cleaned,
) -> Result<()> {
    let runs = journal.runs()?;
    refs::prune(repo, &runs, &mut cleaned.refs)?;
    // The metadata goes first, so that a crash cannot leave it describing an empty folder.
    for folder in [layout.checkout_metadata(), layout.checkouts(), layout.temporary().into()] {
        cleaned.checkouts += reclaim(folder)?;
    }
    for file in [layout.overview(), layout.activities()] {
        cleaned.checkouts += reclaim(file)?;
    }
    cleaned.logs += reclaim(layout.launch_log())?;
    for listed in &runs {
        if listed.unfinished {
            cleaned.unfinished += 1;
        } else {
            cleaned.logs += reclaim(layout.logs_of(&listed.origin.run))?;
        }
    }
    Ok(())
}

/// Removes the state folders that no repository uses, unless workers' files may be in them.
pub fn clean_abandoned(repo: &Repo, cleaned: &mut Cleaned) -> Result<()> {
    for Abandoned { folder, is_busy, .. } in state_folder::abandoned(repo)? {
        if is_busy {
            cleaned.unsaved.push(folder);
        } else {
            cleaned.abandoned += reclaim(checkouts_of(&folder))? + reclaim(folder)?;
        }
    }
    Ok(())
}

/// Removes old logs and handoffs, and the merged branches of finished runs.
pub(crate) fn expire(
    repo: &Repo,
    layout: &Layout,
    journal: &Journal,
    current: &RunId,
) -> Result<()> {
    let mut runs = journal.runs()?;
    runs.retain(|listed| listed.origin.run != *current);
    let is_old = |folder: &Utf8PathBuf| {
        let age = folder.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        matches!(age, Ok(Ok(age)) if age > RETENTION)
    };
    for listed in runs.iter().skip(LATEST_RUNS - 1).filter(|listed| !listed.unfinished) {
        let folders = [layout.logs_of(&listed.origin.run), layout.handoffs(&listed.origin.run)];
        folders.into_iter().filter(is_old).try_for_each(files::remove)?;
    }
    runs.retain(|listed| !listed.unfinished);
    refs::prune(repo, &runs, &mut Pruned::default())
}

/// Removes a folder, and returns the space that it took.
fn reclaim(folder: impl AsRef<Path>) -> Result<u64> {
    let (mut bytes, mut pending) = (0, vec![folder.as_ref().to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.is_dir() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|e| e.path()));
        }
        // Cargo and pnpm use hard links, so each link counts for its share of the file's size.
        bytes += found.blocks() * 512 / if found.is_dir() { 1 } else { found.nlink().max(1) };
    }
    files::remove(folder).map(|()| bytes)
}
