//! Inspects the project and writes its settings, for `dualloop init`. It runs no agent, and none of
//! the project's commands.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Write};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::{AgentChoice, BUILT_IN, LLAMA};
use dualloop_core::base::id::ObjectId;
use dualloop_core::config::Settings;
use dualloop_core::config::detect::{self, Detected, Files};
use dualloop_core::text::encoding::decode;

use crate::agent::find_agent;
use crate::git::Repo;
use crate::store::input::SETTINGS_FILE;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;

/// The largest manifest that is read. It allows for a large lock file.
const MAX_MANIFEST_BYTES: u64 = 16 << 20;

/// Detects the project's commands from the files that git tracks, since a slot has no others.
pub fn commands(repo: &Repo) -> Result<Detected> {
    let mut paths = tracked(repo)?;
    let is_new = paths.is_empty();
    if is_new {
        let listed = repo.git(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        paths.extend(entries(&listed).map(|path| (path.to_owned(), true)));
    }
    let read = |path: &str| {
        let target = repo.root().join(path).canonicalize_utf8().ok()?;
        let bytes = files::read_at_most(files::open_untrusted(&target).ok()?, MAX_MANIFEST_BYTES);
        decode(path, &bytes.ok()?).ok()
    };
    let mut found = detect::detect(&Files { paths, read: &read });
    if is_new {
        found.warnings.push("nothing is committed yet, and workers see only what is.".into());
    }
    for program in found.programs.iter().filter(|program| !is_on_path(program)) {
        found.warnings.push(format!("the commands need `{program}`, which is not on the PATH."));
    }
    Ok(found)
}

/// Detects the project's commands from the files of that commit.
pub(super) fn commands_at(repo: &Repo, commit: &ObjectId) -> Result<Detected> {
    let entries = repo.entries(commit)?.into_iter();
    let paths = entries.map(|(path, it)| (path.name().to_string(), it.mode == "100755")).collect();
    let read = |path: &str| repo.text(&format!("{commit}:{path}")).ok().flatten();
    Ok(detect::detect(&Files { paths, read: &read }))
}

fn tracked(repo: &Repo) -> Result<BTreeMap<String, bool>> {
    let listed = repo.git(&["ls-files", "-z", "--stage"]).bytes()?;
    let entries = entries(&listed).filter_map(|entry| entry.split_once('\t'));
    Ok(entries.map(|(mode, path)| (path.to_owned(), mode.starts_with("100755"))).collect())
}

fn entries(listed: &[u8]) -> impl Iterator<Item = &str> {
    let entries = listed.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
    entries.filter_map(|entry| str::from_utf8(entry).ok())
}

pub(super) fn is_on_path(program: &str) -> bool {
    which::which(program).is_ok()
}

/// The built-in agents and the user's own that could be started here.
pub fn installed_agents<'a>(settings: &'a Settings, repo: &Repo) -> Vec<&'a str> {
    let own = settings.agents.keys().map(String::as_str).filter(|name| !BUILT_IN.contains(name));
    // llama has no program of its own, so it is listed only if it is configured or `llama-server`
    // is installed.
    let is_wanted = |name: &&str| {
        *name != LLAMA || settings.agents.contains_key(LLAMA) || is_on_path("llama-server")
    };
    let is_found = |name: &&str| {
        let choice = AgentChoice::named(name);
        find_agent(&choice, settings, repo.root()).is_ok()
    };
    BUILT_IN.iter().copied().chain(own).filter(is_wanted).filter(is_found).collect()
}

/// Why that agent could not be started here, if it could not.
pub fn agent_problem(choice: &AgentChoice, settings: &Settings, repo: &Repo) -> Option<Error> {
    find_agent(choice, settings, repo.root()).err()
}

/// Returns the path for the project's settings file. Fails if something is there already.
pub fn new_settings_path(repo: &Repo) -> Result<Utf8PathBuf> {
    let path = repo.root().join(SETTINGS_FILE);
    if files::exists(&path) { Err(already_exists(&path)) } else { Ok(path) }
}

/// Creates the settings file. It never replaces a file, and leaves no partial one.
pub fn write_settings(path: &Utf8Path, text: &str) -> Result<()> {
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(already_exists(path)),
        created => created.doing("create", path)?,
    };
    file.write_all(text.as_bytes()).doing("write", path).inspect_err(|_| drop(files::remove(path)))
}

fn already_exists(path: &Utf8Path) -> Error {
    Error::Usage(format!("{path} exists already. Edit it, or move it away to start again."))
}
