//! Handles files that define both how the product is built and how it is checked.
//!
//! Only their checking parts are reverted: the new code may need a new dependency or source file.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;
use serde_json::{Map, Value};

use super::words;
use crate::syntax::cmake::{Command, is_cmake, test_commands};

const MAKEFILES: &[&str] = &["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"];
const RUNNER_KEYS: &[&str] = &["ava", "jest", "mocha", "tap", "vitest"];
const RUNNER_SECTIONS: &[&str] = &["[tool.pytest", "[tool:pytest"];

pub(super) fn holds_checks(path: &RepoPath) -> bool {
    let name = path.file_name();
    MAKEFILES.contains(&name)
        || is_cmake(path)
        || matches!(name, "composer.json" | "package.json" | "pyproject.toml" | "setup.cfg")
}

/// The file `code` with the checking parts of the file `checks`. `None` if they are the same.
pub(super) fn with_checks_of(
    path: &RepoPath,
    code: &str,
    checks: &str,
    commands: &[&str],
) -> Option<String> {
    let is_build_file = is_cmake(path) || MAKEFILES.contains(&path.file_name());
    let asserting = with_assertions(code, checks).filter(|_| is_build_file);
    with_test_parts(path, asserting.as_deref().unwrap_or(code), checks, commands).or(asserting)
}

/// The build file `code` with C's `assert` turned on again, if only `code` turns it off.
fn with_assertions(code: &str, checks: &str) -> Option<String> {
    static TURNS_OFF: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?-u)NDEBUG|(?<type>CMAKE_BUILD_TYPE[ "]+)(Rel\w+|MinSizeRel)"#)
    });
    (TURNS_OFF.is_match(code) && !TURNS_OFF.is_match(checks))
        .then(|| TURNS_OFF.replace_all(code, "${type}Debug").into_owned())
}

fn with_test_parts(path: &RepoPath, code: &str, checks: &str, commands: &[&str]) -> Option<String> {
    let is_checking = |name: &str| {
        let name = name.to_lowercase();
        name.contains("test")
            || name.contains("check")
            || commands.iter().any(|command| {
                words(command).skip(1).any(|word| word == name)
                    && !["build", "all"].contains(&&*name)
            })
    };
    match path.file_name() {
        _ if is_cmake(path) => cmake(code, checks),
        "composer.json" | "package.json" => package(code, checks, is_checking),
        "pyproject.toml" | "setup.cfg" => {
            let is_runner_section =
                |head: &str| RUNNER_SECTIONS.iter().any(|start| head.starts_with(start));
            splice(code, checks, |line| line.starts_with('['), is_runner_section)
        }
        name if MAKEFILES.contains(&name) => {
            let begins = |line: &str| !line.is_empty() && !line.starts_with([' ', '\t', '#']);
            let is_checking = |head: &str| {
                let names = head.split([':', '=', '?', '+']).next().unwrap_or_default();
                head.contains([':', '='])
                    && names
                        .split_whitespace()
                        .any(|name| is_checking(name) || name.starts_with(".IGNORE"))
            };
            splice(code, checks, begins, is_checking)
        }
        _ => None,
    }
}

/// Gives the tests that both files declare the commands and properties that they have in `checks`.
/// A test that only one declares stays as it is, since its target may not exist in the other.
fn cmake(code: &str, checks: &str) -> Option<String> {
    let (own, theirs) = (test_commands(code), test_commands(checks));
    let about =
        |test: &str, it: &&Command| it.test().map_or(it.arguments.contains(&test), |it| it == test);
    let is_shared = |test: &&str| theirs.iter().any(|it| it.test() == Some(test));
    let shared: Vec<_> = own.iter().filter_map(Command::test).filter(is_shared).collect();
    let (mut mixed, mut copied, mut differs) = (String::new(), 0, false);
    for command in own.iter().filter(|it| shared.iter().any(|test| about(test, it))) {
        mixed += &code[copied..command.bytes.start];
        copied = command.bytes.end;
        let Some(test) = command.test() else { continue };
        let arguments = |it: &'_ Command| it.arguments.join(" ");
        let wanted = || theirs.iter().filter(|it| about(test, it));
        differs |=
            !wanted().map(arguments).eq(own.iter().filter(|it| about(test, it)).map(arguments));
        // Properties may name several tests, so they follow the last of those.
        let is_due = |it: &&Command| {
            it.test().is_some() || shared.iter().rfind(|test| about(test, it)) == Some(&test)
        };
        wanted().filter(is_due).for_each(|it| mixed.extend([&checks[it.bytes.clone()], "\n"]));
    }
    differs.then(|| mixed + &code[copied..])
}

fn package(code: &str, checks: &str, is_checking: impl Fn(&str) -> bool) -> Option<String> {
    let source: Map<String, Value> = serde_json::from_str(checks).ok()?;
    // npm may accept JSON that this parser rejects, so the whole file is reverted.
    let Ok(original) = serde_json::from_str::<Map<_, _>>(code) else { return Some(checks.into()) };
    let mut mixed = original.clone();
    take_keys(&mut mixed, &source, |key| RUNNER_KEYS.contains(&key));
    if let Some(Value::Object(scripts)) = source.get("scripts") {
        let own = mixed.entry("scripts").or_insert_with(|| Map::new().into()).as_object_mut()?;
        take_keys(own, scripts, is_checking);
    }
    (mixed != original).then(|| Value::Object(mixed).to_string())
}

fn take_keys(
    into: &mut Map<String, Value>,
    from: &Map<String, Value>,
    wanted: impl Fn(&str) -> bool,
) {
    into.retain(|key, _| !wanted(key));
    into.extend(from.iter().filter(|(key, _)| wanted(key)).map(|(k, v)| (k.clone(), v.clone())));
}

/// Replaces the wanted blocks of `code` by those of `checks`, each in the position of the block
/// with the same name.
fn splice(
    code: &str,
    checks: &str,
    begins: fn(&str) -> bool,
    wanted: impl Fn(&str) -> bool,
) -> Option<String> {
    let is_wanted = |block: &String| wanted(block.lines().next().unwrap_or_default());
    let name = |block: &str| words(block).next().map(str::to_owned);
    let (own, mut replacements) = (blocks(code, begins), blocks(checks, begins));
    replacements.retain(is_wanted);
    if own
        .iter()
        .filter(|block| is_wanted(block))
        .map(|b| b.trim_end())
        .eq(replacements.iter().map(|b| b.trim_end()))
    {
        return None;
    }
    let mut mixed = String::new();
    for block in own {
        if !is_wanted(&block) {
            mixed += &block;
        } else if let Some(position) =
            replacements.iter().position(|other| name(other) == name(&block))
        {
            mixed += &replacements.remove(position);
        }
    }
    Some(mixed + &replacements.concat())
}

fn blocks(text: &str, begins: fn(&str) -> bool) -> Vec<String> {
    let mut blocks = vec![String::new()];
    for line in text.lines() {
        let is_continued = blocks.last().is_some_and(|block| block.ends_with("\\\n"));
        if begins(line) && !is_continued {
            blocks.push(String::new());
        }
        blocks.last_mut().into_iter().for_each(|block| block.extend([line, "\n"]));
    }
    blocks
}
