//! What the user's git hooks are made of, and how to tell one that refuses from one that is broken.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use crate::build::scripts::{self, Files};

/// How the names of the files begin that say what hooks do.
const SETTINGS: &[&str] = &[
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
/// The keys of `package.json` that do the same.
const PACKAGE_KEYS: &[&str] = &["commitlint", "husky", "lint-staged", "nano-staged"];

pub fn is_setting(path: &RepoPath) -> bool {
    SETTINGS.iter().any(|start| path.file_name().starts_with(start))
        || FOLDERS.iter().any(|folder| path.as_str().starts_with(folder))
}

/// The `new` text of a `package.json` with the `old` settings of hooks, and the old scripts that
/// `hooks` names. `None` if those are the same.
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
    scripts::reached_from(hooks, &files).into_iter().filter_map(|script| script.file).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`;&|()[]<>=,".contains(c))
}

/// Whether a hook's output says that it lacks a program, a file, a right or the network.
pub fn lacks_something(output: &str) -> bool {
    static LACK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(command|:) not found|no such file|no module named|cannot find (module|package)",
            r"|can't open|not installed|permission denied|read-only file system|could not resolve",
            r"|missing packages|an unexpected error has occurred|\bE(ACCES|NOENT|NOTFOUND|AI_AGAIN)\b",
        ))
    });
    static MISSES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)not found|can't find|could not determine"));
    // What a hook misses in the message or in a file, a worker can add.
    static IN_THE_WORK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\b(changelog|copyright|docstring|header|issue|jira|licen[cs]e|message|newline",
            r"|prefix|reference|scope|sign(ed)?-?off|spdx|subject|ticket|trailer|type)\b",
        ))
    });
    LACK.is_match(output)
        || output.lines().any(|line| MISSES.is_match(line) && !IN_THE_WORK.is_match(line))
}

/// Whether a hook, or its manager, says that it lacks a program. Both may exit with success even so.
pub fn was_skipped(output: &str) -> bool {
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"Can't find (lefthook|Husky|node in PATH)",
            r"|(pre-commit|commit-msg): (line )?[0-9]+: .*(not found|No such file or directory)",
        ))
    });
    SKIPPED.is_match(output)
}
