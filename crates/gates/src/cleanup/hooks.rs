//! Finds the files that configure the user's git hooks, and tells a hook that rejects a commit from
//! one that is broken.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use crate::build::scripts::{self, Files};

/// Name prefixes of the files that configure hooks.
const CONFIG_PREFIXES: &[&str] = &[
    ".commitlintrc",
    ".gitleaks",
    ".gitlint",
    ".huskyrc",
    ".lefthook",
    ".lintstagedrc",
    ".overcommit.yml",
    ".pre-commit-config.",
    ".secrets.baseline",
    ".talismanrc",
    "commitlint.config.",
    "lefthook-local.",
    "lefthook.",
    "lint-staged.config.",
    "prek.toml",
];
const FOLDERS: &[&str] = &[".githooks/", ".husky/", ".lefthook/"];
/// The keys of `package.json` that configure hooks.
const PACKAGE_KEYS: &[&str] = &["commitlint", "husky", "lint-staged", "nano-staged"];

pub fn is_setting(path: &RepoPath) -> bool {
    CONFIG_PREFIXES.iter().any(|start| path.file_name().starts_with(start))
        || FOLDERS.iter().any(|folder| path.as_str().starts_with(folder))
}

/// Returns the `new` `package.json` with the `old` hook settings, and the old versions of the
/// scripts that `hooks` names. `None` if that changes nothing.
pub fn package_with_old_hooks(old: &str, new: &str, hooks: &str) -> Option<String> {
    let old: serde_json::Value = serde_json::from_str(old).ok()?;
    let new: serde_json::Map<_, _> = serde_json::from_str(new).ok()?;
    let mut mixed = new.clone();
    mixed.retain(|key, _| !PACKAGE_KEYS.contains(&key.as_str()));
    mixed.extend(
        PACKAGE_KEYS.iter().filter_map(|key| Some((key.to_string(), old.get(key)?.clone()))),
    );
    for (name, script) in old["scripts"].as_object().into_iter().flatten() {
        if words(hooks).any(|word| word == name)
            && let Some(scripts) = mixed.get_mut("scripts").and_then(|it| it.as_object_mut())
        {
            scripts.insert(name.clone(), script.clone());
        }
    }
    (mixed != new).then(|| format!("{:#}\n", serde_json::Value::Object(mixed)))
}

/// Whether the text of the hooks names this file, as it would a script that they run.
pub fn names(hooks: &str, path: &RepoPath) -> bool {
    words(hooks).any(|word| {
        word.strip_suffix(path.as_str()).is_some_and(|it| it.is_empty() || it.ends_with('/'))
    })
}

/// The shell scripts that the hooks run, directly or through recipes and package scripts.
pub fn scripts(hooks: &str, read: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let files = Files { read, packages: &Vec::new };
    scripts::reachable_scripts(hooks, &files).into_iter().filter_map(|script| script.file).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`;&|()[]<>=,".contains(c))
}

/// Whether a hook's output reports a missing program, file, permission or network.
pub fn reports_environment_error(output: &str) -> bool {
    static ENVIRONMENT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(command|:) not found|no such file|no module named|cannot find (module|package)",
            r"|can't open|not installed|permission denied|read-only file system|could not resolve",
            r"|missing packages|an unexpected error has occurred|\bE(ACCES|NOENT|NOTFOUND|AI_AGAIN)\b",
        ))
    });
    static NOT_FOUND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)not found|can't find|could not determine"));
    // Things that a hook may find missing from the commit message or a file. A worker can add them.
    static FIXABLE_BY_WORKER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\b(changelog|copyright|docstring|header|issue|jira|licen[cs]e|message|newline",
            r"|prefix|reference|scope|sign(ed)?-?off|spdx|subject|ticket|trailer|type)\b",
        ))
    });
    ENVIRONMENT_ERROR.is_match(output)
        || output.lines().any(|line| NOT_FOUND.is_match(line) && !FIXABLE_BY_WORKER.is_match(line))
}

/// Whether a hook or its manager reports a missing program. Either may still exit with success.
pub fn was_skipped(output: &str) -> bool {
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"Can't find (lefthook|Husky|node in PATH)",
            r"|(pre-commit|commit-msg): (line )?[0-9]+: .*(not found|No such file or directory)",
        ))
    });
    SKIPPED.is_match(output)
}
