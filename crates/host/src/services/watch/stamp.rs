//! Detects whether anything that a follower shows may have changed, at the cost of a few `stat`s.
//!
//! File notifications would miss a supervisor's death, and writes by a bridge on the other side of
//! a mount.

use std::hash::{DefaultHasher, Hash, Hasher};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::scope::SETTINGS_FILE;
use schemars::JsonSchema;
use serde::Serialize;

use crate::features::actions;
use crate::git::Repo;
use crate::services::daemon;
use crate::store::layout::Layout;
use crate::store::{lock, state_folder};
use crate::sys::error::Result;
use crate::sys::places::user_settings;

/// Opaque digests of a checkout's state. They are only compared with earlier values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ChangeStamp {
    /// Covers journals, inboxes, actions, lessons, tasks, settings, branches and who is running.
    pub records: String,
    /// Covers what the slots are doing.
    pub activity: String,
    #[serde(skip)]
    pub is_busy: bool,
}

impl ChangeStamp {
    pub fn take(repo: &Repo) -> Result<Self> {
        let (mut records, mut activity) = (DefaultHasher::new(), DefaultHasher::new());
        let mut is_busy = false;
        for instance in Layout::all(repo)? {
            let supervisor = lock::supervisor(&instance);
            supervisor.hash(&mut records);
            let entries = instance.durable().read_dir_utf8().into_iter().flatten().flatten();
            let mut files: Vec<_> = entries.map(camino::Utf8DirEntry::into_path).collect();
            // Skip SQLite's shared-memory file, which readers write to as well.
            files.retain(|file| file.extension() != Some("db-shm"));
            files.sort();
            files.iter().for_each(|file| stamp(file, &mut records));
            if supervisor.is_some() {
                is_busy = true;
                stamp(&instance.activities(), &mut activity);
            } else {
                state_folder::count_running_workers(&instance).hash(&mut records);
            }
            (instance.is_main() && daemon::is_present(&instance)).hash(&mut records);
        }
        let others = [SETTINGS_FILE, actions::SPOOL].map(|name| repo.root().join(name));
        others.into_iter().chain(user_settings()).for_each(|file| stamp(&file, &mut records));
        ref_files(repo).iter().for_each(|file| stamp(file, &mut records));
        let [records, activity] = [records, activity].map(|it| format!("{:x}", it.finish()));
        Ok(Self { records, activity, is_busy })
    }
}

/// The paths of which one changes when a branch moves, and with it what is merged. Git replaces a
/// ref's file, which changes its folder.
pub(super) fn ref_files(repo: &Repo) -> Vec<Utf8PathBuf> {
    let shared = ["refs/heads", "refs/heads/dualloop", "packed-refs", "reftable"];
    let shared = shared.into_iter().map(|name| repo.common_dir().join(name));
    shared.chain([repo.git_dir().join("logs/HEAD")]).collect()
}

/// Hashes a file's path, size and modification time. An empty file counts as missing, because
/// SQLite's readers create an empty log and remove it again.
fn stamp(path: &Utf8Path, hasher: &mut DefaultHasher) {
    if let Some(found) = path.metadata().ok().filter(|it| it.is_dir() || it.len() > 0) {
        (path, found.len(), found.modified().ok()).hash(hasher);
    }
}
