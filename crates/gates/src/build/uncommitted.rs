//! Recognises checks that look at uncommitted changes. A fresh checkout of a commit has none.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::scripts::{Files, Script, arguments, has_any, reachable_scripts, steps, words};

/// How a check uses the changes that git reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DiffUse {
    None,
    /// It selects files by the commits made since another branch.
    Commits,
    /// It may select files by uncommitted changes, or may require that there are none.
    Unclear,
    /// It selects files by unstaged changes, as with `git diff --name-only`.
    Unstaged,
    /// It looks only at uncommitted changes, as `jest --onlyChanged` does.
    Selects,
}

pub fn diff_use(command: &str, files: &Files) -> DiffUse {
    let of_script = |script: &Script| {
        steps(&script.text).iter().map(|step| of_step(&words(step), &script.text)).max()
    };
    reachable_scripts(command, files).iter().filter_map(of_script).max().unwrap_or(DiffUse::None)
}

fn of_step(words: &[&str], script: &str) -> DiffUse {
    let runs = |programs: &[&str], test: &dyn Fn(&[&str]) -> bool| {
        arguments(words, programs).is_some_and(test)
    };
    // A flag that is followed by a revision compares with that revision instead.
    let is_bare = |flag: &str| {
        let next = words.iter().position(|word| *word == flag).map(|at| words.get(at + 1));
        next.is_some_and(|next| next.is_none_or(|next| next.starts_with('-') || *next == "HEAD"))
    };
    let selects = has_any(words, &["--onlyChanged", "--only-changed", "--picked", "--uncommitted"])
        || is_bare("--changed")
        || words.contains(&"--changedSince=HEAD")
        || runs(&["jest"], &|rest| has_any(rest, &["-o"]))
        || runs(&["lint-staged", "nano-staged", "pretty-quick"], &|rest| {
            !has_any(rest, &["--diff"])
        })
        || runs(&["biome", "gitleaks"], &|rest| has_any(rest, &["--staged"]))
        || runs(&["lefthook"], &|rest| {
            has_any(rest, &["pre-commit"]) && !has_any(rest, &["--all-files"])
        })
        || runs(&["pre-commit", "pre_commit", "prek"], &|rest| {
            rest.first().is_none_or(|word| *word == "run")
                && !has_any(rest, &["--all-files", "-a", "--files", "--from-ref", "--source", "-s"])
        });
    if selects {
        return DiffUse::Selects;
    }
    arguments(words, &["git"]).map_or(DiffUse::None, |rest| of_git(rest, script))
}

fn of_git(words: &[&str], script: &str) -> DiffUse {
    static TESTS_FOR_EMPTY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(test|\[) +-[zn] |^\s*! |--quiet|wc -[lc]|grep (-q )?\.|= *(\x22\x22|'')")
    });
    static ITERATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"xargs|\bfor \w+ in|\bread "));
    // A script that exits early with success is only skipping a run with nothing to test.
    let is_unclear = TESTS_FOR_EMPTY.is_match(script) && !script.contains("exit 0");
    if let Some(rest) = arguments(words, &["diff", "diff-index"]) {
        let mut operands = rest.iter().take_while(|word| **word != "--");
        let revision = operands.find(|word| !word.starts_with(['-', '>', '<']));
        let sees_staged =
            revision.map_or(has_any(rest, &["--cached", "--staged"]), |it| *it == "HEAD");
        return match revision {
            Some(_) if !sees_staged && has_any(rest, &["--name-only"]) => DiffUse::Commits,
            Some(_) if !sees_staged => DiffUse::None,
            _ if has_any(rest, &["--exit-code"]) => DiffUse::None,
            _ if sees_staged && !is_unclear => DiffUse::Selects,
            _ if has_any(rest, &["--name-only"]) && !is_unclear => DiffUse::Unstaged,
            _ => DiffUse::Unclear,
        };
    }
    let lists_edits = has_any(words, &["status"])
        || has_any(words, &["ls-files"]) && has_any(words, &["-m", "--modified", "-mo", "-om"]);
    match lists_edits {
        true if !is_unclear && ITERATES.is_match(script) => DiffUse::Unstaged,
        true => DiffUse::Unclear,
        false => DiffUse::None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_classified_by_its_git_queries_even_through_scripts() {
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
            (&selecting[..], DiffUse::Selects),
            (&unclear, DiffUse::Unclear),
            (&others, DiffUse::None),
        ] {
            for command in commands {
                assert_eq!(diff_use(command, &files), expected, "{command}");
            }
        }
    }
}
