//! Compares tests line by line when they cannot be compared by syntax.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, list_some, pattern};
use regex::Regex;

use crate::change::{FileChange, Multiset, take_one};
use crate::syntax::{Language, is_test_path};
use crate::test_side::is_test_code;

static ASSERTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u:assert|\bexpect|\bshould|\brefute)|(?-u:\b(REQUIRE|CHECK)\w*\()",
        r"|(?-u:^\s*\(?(is|isnt|ok|like|unlike|is_deeply|cmp_\w+|\w+_ok|@test)[ (])",
    ))
});
static SKIPS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?-u:\b(skip(_all)?|todo_skip|pending)[ (]|\bSKIP:|\bTODO: *\{|\$TODO\b|tag :?skip|^\s*(ignore\(|xit\(|exit\b))"#,
    )
});
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|(?-u:\b[0-9][0-9.]*)"#));

/// Finds changed assertions in tests that were not parsed. `unreadable` files were too large or too
/// deep to parse, and `syntax_errors` are the old lines that the parser rejected.
pub fn verify(
    changes: &[&FileChange],
    unreadable: &BTreeSet<&RepoPath>,
    syntax_errors: &[(&RepoPath, &str)],
) -> Option<Finding> {
    let (mut rejected, mut uncompared) = (BTreeSet::new(), BTreeSet::new());
    let new_texts = || changes.iter().filter_map(|change| change.new.as_deref());
    for change in changes.iter().filter(|change| unreadable.contains(&change.path)) {
        let old = change.old.as_deref().unwrap_or_default();
        match new_texts().filter(|new| new.starts_with(old)).map(str::len).min() {
            Some(length) if length == old.len() => {}
            Some(_) => _ = uncompared.insert(&change.path),
            None => _ = rejected.insert(&change.path),
        }
    }
    if !syntax_errors.is_empty() {
        let kept = tally(new_texts());
        let lost = syntax_errors
            .iter()
            .filter(|(_, text)| !assertions(text).all(|it| kept.contains_key(&it)));
        rejected.extend(lost.map(|(path, _)| *path));
    }

    let in_other_languages = || {
        let is_other =
            |path| Language::of(path).is_none() && is_test_path(path) && is_test_code(path);
        changes.iter().filter(move |change| is_other(&change.path))
    };
    let mut kept = tally(in_other_languages().filter_map(|change| change.new.as_deref()));
    let old = tally(in_other_languages().filter_map(|change| change.old.as_deref()));
    let are_fewer = kept.values().sum::<usize>() < old.values().sum();
    for change in in_other_languages() {
        let old = change.old.as_deref().unwrap_or_default();
        let lost: Vec<_> =
            assertion_lines(old).filter(|it| !take_one(kept.get_mut(&bare(it)))).collect();
        let new = || in_other_languages().map(|change| change.new_text());
        if lost.iter().any(|line| are_fewer || !has_successor(line, new())) || skips_more(change) {
            rejected.insert(&change.path);
        } else if !lost.is_empty() {
            uncompared.insert(&change.path);
        }
    }

    let names =
        |paths: &BTreeSet<&RepoPath>| list_some(paths.iter().map(|it| code(it.as_str())), 5);
    if !rejected.is_empty() {
        let message = format!(
            "Existing tests were changed in {}, which cannot be parsed, so they may be weaker.",
            names(&rejected)
        );
        let lines = changes
            .iter()
            .filter(|it| rejected.contains(&it.path))
            .flat_map(|it| it.replaced_lines());
        return Some(
            Finding::new(Gate::Tests, Severity::Critical, message)
                .with_lines(lines)
                .about(rejected),
        );
    }
    let message = format!(
        "The tests in {} cannot be parsed, so their changes were not compared with the old ones.",
        names(&uncompared)
    );
    (!uncompared.is_empty()).then(|| Finding::new(Gate::Tests, Severity::Minor, message))
}

/// Whether some assertion still has all the values that this one had.
fn has_successor<'a>(line: &'a str, texts: impl Iterator<Item = &'a str>) -> bool {
    let values = |line| {
        Vec::from_iter(LITERAL.find_iter(line).map(|it| it.as_str().trim_matches(['"', '\''])))
    };
    let old = values(line);
    texts.flat_map(assertion_lines).map(values).any(|new| {
        let mut new = Multiset::of(new.into_iter());
        old.iter().all(|value| new.take(value))
    })
}

/// Whether a line that skips was added shortly before an old assertion.
fn skips_more(change: &FileChange) -> bool {
    const REACH: usize = 4;
    let old = BTreeSet::from_iter(change.old_text().lines().map(str::trim));
    let count = |text: &str| text.lines().filter(|line| SKIPS.is_match(line)).count();
    let lines = Vec::from_iter(change.new_text().lines().map(str::trim));
    let hides_old = |at: usize| {
        let reach = if lines[at].contains("skip_all") { lines.len() } else { REACH };
        lines[at..].iter().take(reach).any(|line| ASSERTS.is_match(line) && old.contains(line))
    };
    count(change.new_text()) > count(change.old_text())
        && (0..lines.len())
            .any(|at| SKIPS.is_match(lines[at]) && !old.contains(lines[at]) && hides_old(at))
}

fn assertion_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_code = |line: &&str| {
        !["#", "//", "--", "/*", "*"].iter().any(|mark| line.trim_start().starts_with(mark))
    };
    text.lines().filter(is_code).filter(|line| ASSERTS.is_match(line))
}

/// Each line that looks like an assertion, without its layout and punctuation.
fn assertions(text: &str) -> impl Iterator<Item = String> {
    assertion_lines(text).map(bare)
}

fn bare(line: &str) -> String {
    line.replace(|c: char| c.is_whitespace() || "()[]{},;:'\"".contains(c), "")
}

fn tally<'a>(texts: impl Iterator<Item = &'a str>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    texts.flat_map(assertions).for_each(|it| *counts.entry(it).or_default() += 1);
    counts
}
