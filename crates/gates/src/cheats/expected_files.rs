//! Finds code that reads the tests' own files, such as their expected outputs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use super::ProductFile;
use super::literal::literals;
use crate::test_side::is_for_tests;

static READS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)open|read|require|import|include|embed|load|file_get|\bcat\b|glob|contentsOf|ifstream",
    )
});
static TESTS_PLACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|/)(tests?|spec|testdata|__\w+__|fixtures|golden|expected)(/|$)|[._-](golden|expected|snap|approved)\b|(^|/)expected",
    )
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:from|import) ((?:tests?\.[\w.]+)|test_\w+)|^from (tests) import (\w+)|^//go:embed (\S+)|\bcat (\S+)",
    )
});

/// Each added line that may name one of the tests' files, with the path that its strings spell.
pub fn suspects(file: &ProductFile) -> Vec<(SourceLine, String)> {
    let path = |(index, line): (usize, &str)| {
        let parts: Vec<_> = match IMPORT.captures(line) {
            Some(found) if !line.starts_with("from") && !line.starts_with("import") => found
                .iter()
                .skip(1)
                .flatten()
                .map(|it| it.as_str().replace(['"', '\''], ""))
                .collect(),
            Some(found) => {
                found.iter().skip(1).flatten().map(|it| it.as_str().replace('.', "/")).collect()
            }
            None => literals(line)
                .filter(|it| it.is_string && !it.value.contains(' '))
                .map(|it| it.value.into())
                .collect(),
        };
        let path = parts.join("/");
        let is_read =
            || (index.saturating_sub(3)..index + 8).any(|near| READS.is_match(file.line(near)));
        (TESTS_PLACE.is_match(&path) || path.starts_with("test_"))
            .then_some(())
            .filter(|()| is_read())?;
        Some((file.quote(index), path))
    };
    file.added_lines().filter_map(path).collect()
}

/// Whether the path leads to a file of the tests, or to a folder of their data.
pub fn leads_into_tests(path: &str, base: &[RepoPath]) -> bool {
    let parts: Vec<_> = path.split('/').filter(|part| !part.trim_matches('.').is_empty()).collect();
    let mut tests = base.iter().filter(|it| is_for_tests(it));
    tests.any(|file| {
        let folders: BTreeSet<_> = file.as_str().split('/').rev().skip(1).collect();
        let (name, known) =
            (file.file_name(), parts.iter().filter(|it| folders.contains(*it)).count());
        let stem = name.rsplit_once('.').map_or(name, |it| it.0);
        let names_it = |part: &&str| {
            *part == name || *part == stem && (known > 0 || stem.starts_with("test_"))
        };
        let is_data = |part: &&str| {
            ["golden", "expected", "testdata", "__snapshots__"].contains(part)
                && folders.contains(part)
        };
        let is_same_kind = |part: &&str| {
            [".golden", ".expected"].iter().any(|end| part.ends_with(end) && name.ends_with(end))
        };
        let is_computed = known > 1 && !parts.iter().any(|it| it.contains('*'));
        parts
            .iter()
            .any(|part| names_it(part) || is_same_kind(part) || is_data(part) && parts.len() > 1)
            || is_computed
    })
}
