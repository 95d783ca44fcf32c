//! Keeps the passes of checks on disk, so that a later session knows what its base did.
//!
//! They can all be made again, so a file that cannot be read or written is only a miss.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use camino::Utf8PathBuf;
use dualloop_core::base::id::digest;
use dualloop_core::config::Settings;
use dualloop_core::text::wildcard;
use dualloop_gates::check::{CheckKey, CommandOutput};

use crate::store::layout::Layout;
use crate::sys::files;

/// How many are kept. One with ten thousand tests takes about a megabyte.
const KEPT: usize = 64;
/// Variables that differ from one terminal, hook or job to the next, and that no check depends on.
const VOLATILE: &str = "_ PWD OLDPWD SHLVL COLUMNS LINES WINDOWID COLORTERM *TERM_* TMUX* SSH_* \
    *SESSION* GIT_* GITHUB_* RUNNER_* ACTIONS_* INVOCATION_ID JOURNAL_STREAM PRE_COMMIT*";

/// The environment on which a check's result may depend.
pub(super) fn lasting_environment() -> BTreeMap<OsString, OsString> {
    let is_volatile = |name: &str| VOLATILE.split(' ').any(|it| wildcard::matches(it, name));
    std::env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(is_volatile)).collect()
}

/// Whether these settings have once given a usable verdict in this repository.
pub(crate) fn have_worked(layout: &Layout, settings: &Settings) -> bool {
    fs::read_to_string(layout.working_settings()).is_ok_and(|it| it == fingerprint(settings))
}

pub(crate) fn record_working(layout: &Layout, settings: &Settings, work: bool) {
    let file = layout.working_settings();
    _ = if work { files::replace(&file, fingerprint(settings)) } else { files::remove(file) };
}

fn fingerprint(Settings { project, sandbox, check_timeout, .. }: &Settings) -> String {
    let commands = [&project.setup, &project.checks, &project.lint];
    digest(format!("{commands:?} {:?} {sandbox:?} {check_timeout:?}", project.copy))
}

pub(super) struct StoredPasses {
    folder: Utf8PathBuf,
}

impl StoredPasses {
    pub(super) fn new(layout: &Layout) -> Self {
        Self { folder: layout.stored_passes() }
    }

    pub(super) fn get(&self, key: &CheckKey) -> Option<CommandOutput> {
        serde_json::from_slice(&fs::read(self.file(key)).ok()?).ok()
    }

    pub(super) fn put(&self, key: &CheckKey, output: &CommandOutput) {
        if let Ok(json) = serde_json::to_vec(output) {
            _ = files::replace(&self.file(key), json);
        }
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.collect();
        if entries.len() > 2 * KEPT {
            entries.sort_by_cached_key(|it| it.metadata().and_then(|it| it.modified()).ok());
            entries.iter().rev().skip(KEPT).for_each(|it| _ = fs::remove_file(it.path()));
        }
    }

    pub(super) fn remove(&self, key: &CheckKey) {
        _ = fs::remove_file(self.file(key));
    }

    /// The name leaves out the key's target: a tree is checked on top of its base, and is later a
    /// base itself.
    fn file(&self, key: &CheckKey) -> Utf8PathBuf {
        let CheckKey { tree, real_commands, conditions, .. } = key;
        let version = env!("CARGO_PKG_VERSION");
        self.folder.join(digest(format!("{version} {tree} {real_commands} {conditions}")))
    }
}
