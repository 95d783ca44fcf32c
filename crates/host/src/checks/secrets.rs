//! Finds the user's secrets, and keeps them out of commits and records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::SystemTime;
use std::{env, fs};

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Event;
use dualloop_core::text::encoding;
use dualloop_gates::secrets::{self, LONGEST_MATCH, Secret};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Checks;
use crate::git::{Repo, TreeChange};
use crate::store::project::Project;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// The size limit for settings files. A larger file is taken to be data.
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// The results of a session's searches for secrets.
#[derive(Default)]
pub(crate) struct SecretCache {
    /// The secrets of each file, by its size and time when it was read.
    files: Mutex<BTreeMap<(RepoPath, u64, SystemTime), Vec<Secret>>>,
    /// The lines of private keys that work has added.
    keys: Mutex<BTreeSet<Secret>>,
    /// Whether a base commit already contains a secret.
    in_base: Mutex<BTreeMap<(ObjectId, Secret), bool>>,
}

/// The currently known secrets. A value that `base` already contains does not count as one.
pub(crate) struct Secrets<'a> {
    repo: &'a Repo,
    cache: &'a SecretCache,
    base: &'a ObjectId,
    known: Vec<Secret>,
}

impl<'a> Secrets<'a> {
    pub(crate) fn new(checks: &'a Checks, base: &'a ObjectId) -> Self {
        let Checks { project, secrets: cache, config, .. } = checks;
        let Project { repo, settings, .. } = &**project;
        let mut known = locked(&cache.keys).clone();
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_key = settings.agents.values().any(|it| it.key_env.as_deref() == Some(&name));
            known.extend(secrets::of_setting(&name, &value, "the environment", is_key));
        }
        // Even if these are not copied, a worker with no sandbox can read them.
        let entries = repo.root().read_dir_utf8().into_iter().flatten().flatten();
        let dotenv = entries.filter(|entry| entry.file_name().starts_with(".env"));
        let dotenv: Vec<_> = dotenv.map(|entry| RepoPath::from_git(entry.file_name())).collect();
        let may_hold_any = |path: &&RepoPath| {
            settings.project.copy.iter().any(|it| it.literal() == Some(path.as_str()))
                || secrets::may_hold_settings(path)
        };
        for path in config.copied().chain(&dotenv).filter(may_hold_any).chain(&config.dotenv) {
            known.extend(cache.in_file(repo.root(), path).unwrap_or_default());
        }
        // A path, as in `GOOGLE_APPLICATION_CREDENTIALS`, only says where the secret is.
        let is_path = |value: &str| value.contains('/') && repo.root().join(value).exists();
        let mut known: Vec<_> = known.into_iter().filter(|it| !is_path(&it.value)).collect();
        // Longest first: one value may lie within another, which must be hidden whole.
        known.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Self { repo, cache, base, known }
    }

    fn is_in_base(&self, secret: &Secret) -> Result<bool> {
        let key = (self.base.clone(), secret.clone());
        if let Some(in_base) = locked(&self.cache.in_base).get(&key) {
            return Ok(*in_base);
        }
        let in_base = self.repo.contains_any_line(self.base, &secret.forms())?;
        locked(&self.cache.in_base).insert(key, in_base);
        Ok(in_base)
    }

    fn in_blob(&self, blob: &ObjectId) -> Result<BTreeSet<Secret>> {
        let (mut found, mut window) = (BTreeSet::new(), Vec::new());
        self.repo.stream(blob, &mut |piece| {
            // A secret may span the boundary between two chunks.
            window.drain(..window.len().saturating_sub(LONGEST_MATCH));
            window.extend_from_slice(piece);
            found.extend(secrets::find(&self.known, &window));
        })?;
        Ok(found)
    }

    /// The secrets that these changes add, in their content or in their names.
    pub(crate) fn added_by(&self, changes: &[TreeChange]) -> Result<Vec<(RepoPath, Secret)>> {
        let mut added = Vec::new();
        for change in changes {
            let Some(new) = change.new.as_ref().filter(|new| !new.is_submodule()) else { continue };
            let mut found = self.in_blob(&new.id)?;
            match change.old.as_ref().filter(|old| !old.is_submodule()) {
                None => found.extend(secrets::find(&self.known, change.path.bytes())),
                Some(old) if !found.is_empty() => found = &found - &self.in_blob(&old.id)?,
                Some(_) => {}
            }
            let mut reported = BTreeSet::new();
            for secret in found {
                if reported.contains(&secret.what) || !self.is_in_base(&secret)? {
                    reported.insert(secret.what.clone());
                    added.push((change.path.name(), secret));
                }
            }
        }
        let keys = added.iter().map(|(_, secret)| secret).filter(|it| !self.known.contains(it));
        locked(&self.cache.keys).extend(keys.cloned());
        Ok(added)
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.hide(text) != text
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        let keys = secrets::private_keys(text);
        self.known.iter().chain(&keys).fold(text.to_owned(), |text, secret| {
            let hidden = secret.hide_in(&text);
            if hidden == text || self.is_in_base(secret).unwrap_or(false) { text } else { hidden }
        })
    }

    /// Hides the secrets in every string within `record`.
    pub(crate) fn hide_within<T: Serialize + DeserializeOwned>(&self, record: &mut T) {
        let Ok(mut value) = serde_json::to_value(&*record) else { return };
        let (mut pending, mut changed) = (vec![&mut value], false);
        while let Some(next) = pending.pop() {
            match next {
                Value::String(text) => {
                    let hidden = self.hide(text);
                    changed |= hidden != *text;
                    *text = hidden;
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        if changed && let Ok(hidden) = serde_json::from_value(value) {
            *record = hidden;
        }
    }
}

impl SecretCache {
    fn in_file(&self, root: &Utf8Path, path: &RepoPath) -> Option<Vec<Secret>> {
        let file = root.join(path.as_str());
        let metadata =
            file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SETTINGS_BYTES)?;
        let read =
            || Some(secrets::of_file(path, &encoding::readable(&fs::read(&file).ok()?, false)?));
        let key = (path.clone(), metadata.len(), metadata.modified().ok()?);
        Some(locked(&self.files).entry(key).or_insert_with(|| read().unwrap_or_default()).clone())
    }
}

/// Removes the secrets from the output of workers and commands, before it is recorded or shown.
pub(crate) fn redact(checks: &Checks, outcome: &mut Result<Vec<Event>>) {
    let Some(base) = checks.config.base() else { return };
    let secrets = || Secrets::new(checks, &base);
    if let Some(cause) = outcome.as_mut().err().and_then(Error::message_mut) {
        *cause = secrets().hide(cause);
    }
    for event in outcome.iter_mut().flatten() {
        if let Event::WorkerEnded { worker_result, .. } = event {
            let secrets = secrets();
            // Without its secret, the command would fail when it is run again.
            worker_result.report.checks.retain(|command| !secrets.are_in(command));
            secrets.hide_within(&mut worker_result.report);
            secrets.hide_within(&mut worker_result.ending);
            secrets.hide_within(&mut worker_result.findings);
        } else if let Event::GatesRan { findings, .. } | Event::Rejected { findings, .. } = event
            && !findings.is_empty()
        {
            secrets().hide_within(findings);
        } else if let Event::Baselined { broken, .. } = event {
            broken.iter_mut().for_each(|it| it.transcript = secrets().hide(&it.transcript));
        }
    }
}
