//! The `rules` gate: lines that the project forbids, and what its linters newly complain of.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::Rule;
use dualloop_core::text::{list_some, one_line, pattern, printable, shorten};
use regex::Regex;

use super::{FileChange, QUOTED_LINES, take_one};

pub fn audit(rule: &Rule, changes: &[FileChange]) -> Option<Finding> {
    let covered = || changes.iter().filter(|change| rule.covers(&change.path));
    let matches = |line: &&str| rule.forbid.is_match(line);
    // A line that was there before, in a file under the same rule, has only moved.
    let old = covered().flat_map(|change| change.old.iter().flat_map(|text| text.lines()));
    let mut old = Tally::of(old.filter(matches).map(str::trim));
    let mut added = Vec::new();
    for change in covered() {
        for (line, number) in change.new.iter().flat_map(|text| text.lines()).zip(1..) {
            if matches(&line) && !old.take(&line.trim()) {
                added.push((format!("{}:{number}", change.path), line.trim()));
            }
        }
    }
    let places = list_some(added.iter().map(|(place, _)| place), 5);
    let message =
        format!("The rule `{}` is broken at {places}: {}", rule.name, one_line(&rule.text, 1_000));
    let quote =
        |(place, line): &(String, &str)| format!("{place}: {}\n", shorten(&printable(line), 200));
    (!added.is_empty()).then(|| {
        Finding::new(Gate::Rules, Severity::Moderate, message)
            .about([&rule.name])
            .with_evidence(added.iter().take(QUOTED_LINES).map(quote).collect::<String>())
    })
}

/// For a linter that failed before the work too: the lines of its output that are new, and that
/// name a changed file, a position or an error. A change can break a file that it leaves alone, as by a new
/// signature. Numbers are ignored, since lines move.
pub fn new_complaints<'a>(before: &str, after: &'a str, changed: &[RepoPath]) -> Vec<&'a str> {
    /// `util.py:3` or `util.ts(3,1)`, without the folders, which differ between checkouts.
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w.-]+\.[a-zA-Z]\w*[:(]\d"));
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\s*(PASS(ED)?|ok|[✓✔√])\s|\s(PASSED|ok|OK)$|\sPASSED\s|\[ *\d+%\]")
    });
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(error|fatal)\b[^:]{0,12}:"));
    let fingerprint = |line: &str| {
        if SUCCESS.is_match(line) && !line.contains("FAILED") && !line.contains("ERROR") {
            return None;
        }
        // A compiler's last line only counts the others.
        let is_error = ERROR.is_match(line)
            && !["previous error", "errors", "warning"].iter().any(|it| line.contains(it));
        let start = changed.iter().filter_map(|path| line.find(path.as_str())).min();
        let start = start.or_else(|| Some(PLACE.find(line)?.start()));
        let first_word = line.split_whitespace().next().unwrap_or_default();
        let is_position =
            first_word.contains(':') && first_word.starts_with(|c: char| c.is_ascii_digit());
        let rest =
            &line[start.or((is_position || is_error && !line.contains('/')).then_some(0))?..];
        Some(rest.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).collect::<String>())
    };
    let mut old = Tally::of(before.lines().filter_map(fingerprint));
    after
        .lines()
        .filter(|line| fingerprint(line).is_some_and(|fingerprint| !old.take(&fingerprint)))
        .collect()
}

struct Tally<T>(BTreeMap<T, usize>);

impl<T: Ord> Tally<T> {
    fn of(items: impl Iterator<Item = T>) -> Self {
        let mut counts = BTreeMap::new();
        items.for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }

    fn take(&mut self, item: &T) -> bool {
        take_one(self.0.get_mut(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dualloop_core::config::Settings;

    fn change(path: &str, old: &str, new: &str) -> FileChange {
        FileChange { path: RepoPath::from_git(path), old: Some(old.into()), new: Some(new.into()) }
    }

    #[test]
    fn a_forbidden_line_may_move_within_its_rule_but_not_into_it() {
        let text = "[[rules]]\nname = 'no-sql'\ntext = 'Ask the store.'\nfiles = 'views/'\nforbid = 'execute'";
        let rule = &Settings::parse(&[("settings", text)]).unwrap().value.rules[0];
        let arrives = change("views/b.py", "", "\n  execute()");
        assert_eq!(audit(rule, &[change("views/a.py", "execute()", ""), arrives.clone()]), None);
        let finding = audit(rule, &[change("store.py", "execute()", ""), arrives]).unwrap();
        assert_eq!(finding.message, "The rule `no-sql` is broken at views/b.py:2: Ask the store.");
    }

    #[test]
    fn a_new_complaint_counts_in_a_file_that_the_work_left_alone() {
        let before = "/clean/old.ts(3,1): error TS1: unused\nDone in 1.2s";
        let after =
            "/slot/old.ts(3,1): error TS1: unused\nuser.ts(9,2): error TS2: no such\nDone in 1.5s";
        let changed = [RepoPath::from_git("api.ts")];
        assert_eq!(new_complaints(before, after, &changed), ["user.ts(9,2): error TS2: no such"]);
    }

    #[test]
    fn a_new_error_needs_no_path_and_a_new_success_is_no_complaint() {
        let after = "a.py::test_new PASSED\na.py .. [ 50%]\nerror: no such type `Id`";
        let changed = [RepoPath::from_git("a.py")];
        assert_eq!(new_complaints("", after, &changed), ["error: no such type `Id`"]);
    }

    #[test]
    fn an_old_complaint_is_not_new_for_having_moved() {
        let before = "/clean/a.py:3:1 unused import\nFound 1 error";
        let after = "/slot/a.py:9:1 unused import\n/slot/a.py:12:5 bare except\nFound 2 errors";
        let changed = [RepoPath::from_git("a.py")];
        assert_eq!(new_complaints(before, after, &changed), ["/slot/a.py:12:5 bare except"]);
    }
}
