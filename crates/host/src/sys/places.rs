//! The user's config and state folders, and paths from settings and flags.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use super::error::{Error, Result};

pub(crate) fn user_config() -> Option<Utf8PathBuf> {
    Utf8PathBuf::try_from(Xdg::new().ok()?.config_dir()).ok()
}

pub(crate) fn user_settings() -> Option<Utf8PathBuf> {
    Some(user_config()?.join("dualloop/config.toml"))
}

pub(crate) fn user_state() -> Result<Utf8PathBuf> {
    let state = Xdg::new().ok().and_then(|xdg| xdg.state_dir());
    state.and_then(|path| Utf8PathBuf::try_from(path).ok()).ok_or_else(|| {
        Error::Environment("there is no home folder to keep slots in. Set HOME.".into())
    })
}

/// That folder of `~/Library`, where many tools keep on macOS what goes in an XDG folder elsewhere.
pub(crate) fn on_macos(folder: &str) -> Option<Utf8PathBuf> {
    Some(path_in("HOME").filter(|_| cfg!(target_os = "macos"))?.join("Library").join(folder))
}

/// The value of that environment variable, if it is an absolute path.
pub(crate) fn path_in(variable: &str) -> Option<Utf8PathBuf> {
    env::var(variable).ok().map(Utf8PathBuf::from).filter(|path| path.is_absolute())
}

/// Resolves a path from a setting or a flag. A relative one starts at `root`.
pub(crate) fn resolve_user_path(path: &str, root: &Utf8Path) -> Utf8PathBuf {
    root.join(expand_home(path))
}

/// Replaces a leading `~` with the home folder.
pub(crate) fn expand_home(path: &str) -> Utf8PathBuf {
    match (Utf8Path::new(path).strip_prefix("~"), path_in("HOME")) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// A setting of Go's: from its variable, or else as `go env -w` has stored it.
pub(crate) fn go_setting(name: &str) -> Option<String> {
    env::var(name).ok().or_else(|| {
        let file = path_in("GOENV").or_else(|| {
            Some(on_macos("Application Support").or_else(user_config)?.join("go/env"))
        })?;
        let stored = std::fs::read_to_string(file).ok()?;
        stored.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
    })
}
