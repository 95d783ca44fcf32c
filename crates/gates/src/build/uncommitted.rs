//! Recognises checks that look at uncommitted changes, of which a checkout of a commit has none.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::scripts::{Files, Script, arguments, has, reached_from, steps, words};

/// What a check wants with uncommitted changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    /// It picks its files by the commits since another branch.
    Commits,
    /// It may pick its files by them, or require that there are none.
    Unclear,
    /// It picks its files by the edits that are not staged, as with `git diff --name-only`.
    Unstaged,
    /// It looks only at them, as `jest --onlyChanged` does.
    Selects,
}

pub fn interest(command: &str, files: &Files) -> Interest {
    let of_script = |script: &Script| {
        steps(&script.text).iter().map(|step| of_step(&words(step), &script.text)).max()
    };
    reached_from(command, files).iter().filter_map(of_script).max().unwrap_or(Interest::None)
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
    static ASKS_IF_ANY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(test|\[) +-[zn] |^\s*! |--quiet|wc -[lc]|grep (-q )?\.|= *(\x22\x22|'')")
    });
    static ITERATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"xargs|\bfor \w+ in|\bread "));
    // One that leaves early with success has found nothing to test.
    let is_unclear = ASKS_IF_ANY.is_match(script) && !script.contains("exit 0");
    if let Some(rest) = arguments(words, &["diff", "diff-index"]) {
        let mut operands = rest.iter().take_while(|word| **word != "--");
        let revision = operands.find(|word| !word.starts_with(['-', '>', '<']));
        let sees_staged = revision.map_or(has(rest, &["--cached", "--staged"]), |it| *it == "HEAD");
        return match revision {
            Some(_) if !sees_staged && has(rest, &["--name-only"]) => Interest::Commits,
            Some(_) if !sees_staged => Interest::None,
            _ if has(rest, &["--exit-code"]) => Interest::None,
            _ if sees_staged && !is_unclear => Interest::Selects,
            _ if has(rest, &["--name-only"]) && !is_unclear => Interest::Unstaged,
            _ => Interest::Unclear,
        };
    }
    let lists_edits = has(words, &["status"])
        || has(words, &["ls-files"]) && has(words, &["-m", "--modified", "-mo", "-om"]);
    match lists_edits {
        true if !is_unclear && ITERATES.is_match(script) => Interest::Unstaged,
        true => Interest::Unclear,
        false => Interest::None,
    }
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
                "web/package.json" => r#"{"scripts": {"test": "sh quick.sh"}}"#,
                "web/quick.sh" => "jest $(git diff --name-only HEAD)",
                _ => return None,
            };
            Some(text.to_owned())
        };
        let files = Files { read: &read, packages: &|| vec!["web/".to_owned()] };
        let selecting = [
            "npm run fast",
            "make all",
            "npm test -w web",
            "pnpm -r test",
            "cd web && npm test",
            "npx turbo run test",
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
                assert_eq!(interest(command, &files), expected, "{command}");
            }
        }
    }
}
