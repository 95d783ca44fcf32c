//! Reads the user's plan, task list and settings.

use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
pub use dualloop_core::base::scope::SETTINGS_FILE;
use dualloop_core::config::Settings;
use dualloop_core::list::{Imported, List, ListContext};
use dualloop_core::plan::{MAX_PLAN_BYTES, Plan};
use dualloop_core::text::diagnostic::Parsed;
use dualloop_core::text::encoding::decode;

use super::snapshot::SettingsSnapshot;
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::{files, places};

pub fn plan(path: &Utf8Path) -> Result<Parsed<Plan>> {
    let Parsed { value, warnings } = imported(path)?;
    Ok(Parsed { value: value.plan, warnings })
}

/// Reads a TOML plan, or the open items of any task list. A finished list gives no packets.
pub fn imported(path: &Utf8Path) -> Result<Parsed<Imported>> {
    let (name, text) = (path.as_str(), text(path)?);
    let Some(list) = List::parse_at(name, &text, jiff::Timestamp::now()) else {
        let plan = Plan::parse(name, &text);
        let Parsed { value: plan, warnings } =
            plan.map_err(|faults| List::advice(name, &text).unwrap_or(faults))?;
        return Ok(Parsed { value: Imported { plan, ..Imported::default() }, warnings });
    };
    let Parsed { value: list, warnings } = list?;
    // A list can be checked outside a repository too.
    let repo = Repo::discover(Utf8Path::new(".")).ok();
    let tracked = repo.as_ref().map(tracked).transpose()?.unwrap_or_default();
    let location = location_of(path, repo.as_ref());
    let context = ListContext::new(location.as_deref(), tracked.split_terminator('\0'));
    let value = list.plan(name, &context)?;
    Ok(Parsed { value, warnings })
}

/// The paths that git tracks, each ended by a NUL.
pub(crate) fn tracked(repo: &Repo) -> Result<String> {
    Ok(String::from_utf8_lossy(&repo.git(&["ls-files", "-z"]).bytes()?).into_owned())
}

/// The file's path, relative to the current checkout if it is inside, or else absolute. `None` for
/// a pipe.
fn location_of(file: &Utf8Path, repo: Option<&Repo>) -> Option<String> {
    let file = file.canonicalize_utf8().ok().filter(|file| file.is_file())?;
    let inside = repo.and_then(|repo| file.strip_prefix(repo.root()).ok());
    Some(inside.unwrap_or(&file).to_string())
}

/// The user's own settings, overridden by those of the checkout at `root`.
pub fn settings(root: Option<&Utf8Path>) -> Result<Parsed<Settings>> {
    SettingsSnapshot::take(root)?.settings()
}

/// The settings files that exist, lowest precedence first.
pub(crate) fn settings_files(root: Option<&Utf8Path>) -> impl Iterator<Item = Utf8PathBuf> {
    let paths = [places::user_settings(), root.map(|root| root.join(SETTINGS_FILE))];
    paths.into_iter().flatten().filter(|path| files::exists(path))
}

pub fn text(path: &Utf8Path) -> Result<String> {
    let bytes = File::open(path).and_then(|file| files::read_at_most(file, MAX_PLAN_BYTES as u64));
    let bytes = bytes.map_err(|error| {
        Error::Usage(match error.kind() {
            std::io::ErrorKind::FileTooLarge => {
                format!("{path} is over the limit of {} MB. Split it.", MAX_PLAN_BYTES >> 20)
            }
            _ => format!("cannot read {path}: {error}"),
        })
    })?;
    Ok(decode(path.as_str(), &bytes)?)
}
