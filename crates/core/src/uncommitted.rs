//! Recognises checks that look at uncommitted changes, of which a checkout of a commit has none.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// What a check wants with uncommitted changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    /// It may pick its files by them, or require that there are none.
    Unclear,
    /// It looks only at them, as `jest --onlyChanged` does.
    Selects,
}

/// How many scripts are followed from one command.
const MOST_SCRIPTS: usize = 32;

/// `read` gives the text of a file of the project, for the scripts that the command names.
pub fn interest(command: &str, read: &dyn Fn(&str) -> Option<String>) -> Interest {
    let (mut pending, mut seen) = (vec![command.to_owned()], BTreeSet::new());
    let mut interest = Interest::None;
    while let Some(script) = pending.pop().filter(|_| seen.len() < MOST_SCRIPTS) {
        if !seen.insert(script.clone()) {
            continue;
        }
        for line in script.replace("\\\n", " ").lines().filter(|l| !l.trim().starts_with('#')) {
            for step in line.split([';', '&', '|', '(', ')', '`']) {
                let words = step.split_whitespace().map(|w| w.trim_matches(['"', '\'', '@']));
                let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
                interest = interest.max(of_step(&words, &script));
                pending.extend(scripts_named(&words, read));
            }
        }
    }
    interest
}

/// The words after the first use of that program.
fn arguments<'a>(words: &'a [&'a str], programs: &[&str]) -> Option<&'a [&'a str]> {
    let is_it = |word: &&str| word.rsplit('/').next().is_some_and(|name| programs.contains(&name));
    words.iter().position(is_it).map(|at| &words[at + 1..])
}

fn has(words: &[&str], flags: &[&str]) -> bool {
    words.iter().any(|word| word.split('=').next().is_some_and(|flag| flags.contains(&flag)))
}

fn of_step(words: &[&str], script: &str) -> Interest {
    let of = |programs: &[&str], test: &dyn Fn(&[&str]) -> bool| {
        arguments(words, programs).is_some_and(test)
    };
    // With a revision after it, it compares with that.
    let is_bare = |flag: &str| {
        let next = words.iter().position(|word| *word == flag).map(|at| words.get(at + 1));
        next.is_some_and(|next| next.is_none_or(|next| next.starts_with('-') || *next == "HEAD"))
    };
    let selects = has(words, &["--onlyChanged", "--only-changed", "--picked", "--uncommitted"])
        || is_bare("--changed")
        || words.contains(&"--changedSince=HEAD")
        || of(&["jest"], &|rest| has(rest, &["-o"]))
        || of(&["lint-staged", "nano-staged", "pretty-quick"], &|rest| !has(rest, &["--diff"]))
        || of(&["biome", "gitleaks"], &|rest| has(rest, &["--staged"]))
        || of(&["lefthook"], &|rest| has(rest, &["pre-commit"]) && !has(rest, &["--all-files"]))
        || of(&["pre-commit", "pre_commit", "prek"], &|rest| {
            rest.first().is_none_or(|word| *word == "run")
                && !has(rest, &["--all-files", "-a", "--files", "--from-ref", "--source", "-s"])
        });
    if selects {
        return Interest::Selects;
    }
    arguments(words, &["git"]).map_or(Interest::None, |rest| of_git(rest, script))
}

fn of_git(words: &[&str], script: &str) -> Interest {
    static ASKS_IF_ANY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)(test|\[) +-[zn] |^\s*! |--quiet"));
    // One that leaves early with success has found nothing to test.
    let is_unclear = ASKS_IF_ANY.is_match(script) && !script.contains("exit 0");
    if let Some(rest) = arguments(words, &["diff", "diff-index"]) {
        let mut operands = rest.iter().take_while(|word| **word != "--");
        let revision = operands.find(|word| !word.starts_with(['-', '>', '<']));
        let sees_staged = revision.map_or(has(rest, &["--cached", "--staged"]), |it| *it == "HEAD");
        return match revision {
            Some(_) if !sees_staged => Interest::None,
            _ if has(rest, &["--exit-code"]) => Interest::None,
            _ if sees_staged && !is_unclear => Interest::Selects,
            _ => Interest::Unclear,
        };
    }
    let lists_edits = has(words, &["status"])
        || has(words, &["ls-files"]) && has(words, &["-m", "--modified", "-mo", "-om"]);
    if lists_edits { Interest::Unclear } else { Interest::None }
}

/// The package scripts, recipes and shell scripts that one step runs.
fn scripts_named(words: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let mut scripts = Vec::new();
    if let Some(names) = arguments(words, &["npm", "pnpm", "yarn", "bun", "run-s", "run-p"]) {
        let manifest = read("package.json").unwrap_or_default();
        let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
        let script = |name: &&str| Some(manifest["scripts"][*name].as_str()?.to_owned());
        scripts.extend(names.iter().filter_map(script));
    }
    for (program, file) in [("make", "Makefile"), ("just", "justfile")] {
        if let Some(names) = arguments(words, &[program])
            && let Some(text) = read(file)
        {
            scripts.extend(names.iter().filter_map(|name| recipe(&text, program, name)));
        }
    }
    let run_by_shell = arguments(words, &["sh", "bash", "zsh"]).unwrap_or_default();
    let run_itself =
        words.iter().find(|word| !word.contains('=')).filter(|word| word.contains('/'));
    let files = run_by_shell.iter().find(|word| !word.starts_with('-')).into_iter();
    scripts.extend(files.chain(run_itself).filter(|p| !p.starts_with('/')).filter_map(|p| read(p)));
    scripts
}

/// A recipe's commands, after one that runs the recipes that it depends on.
fn recipe(text: &str, program: &str, name: &str) -> Option<String> {
    let mut lines = text.lines();
    let needs = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    let body = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    Some(body.fold(format!("{program} {needs}"), |all, line| all + "\n" + line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_known_by_what_it_asks_git_even_through_scripts() {
        let read = |path: &str| {
            let text = match path {
                "package.json" => r#"{"scripts": {"fast": "jest -o", "test": "npm run test"}}"#,
                "Makefile" => "all: lint\nlint:\n\t@./ci/lint\n\nother:\n\tpytest\n",
                "./ci/lint" => "#!/bin/sh\nruff check $(git diff --name-only HEAD -- '*.py')\n",
                _ => return None,
            };
            Some(text.to_owned())
        };
        let selecting = [
            "npm run fast",
            "make all",
            "vitest run --changed",
            "npx lint-staged",
            "pre-commit run ruff",
        ];
        let unclear = ["git diff --quiet HEAD || pytest", "test -z \"$(git status --porcelain)\""];
        let others = [
            "npm test",
            "make other",
            "vitest --changed main",
            "pre-commit run -a",
            "git diff --check main",
            "make gen && git diff --exit-code HEAD",
        ];
        for (commands, expected) in [
            (&selecting[..], Interest::Selects),
            (&unclear, Interest::Unclear),
            (&others, Interest::None),
        ] {
            for command in commands {
                assert_eq!(interest(command, &read), expected, "{command}");
            }
        }
    }
}
