//! Compares the tests that CMake files declare.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::text::{code, list_some, one_line};

use crate::change::FileChange;
use crate::syntax::cmake::{Command, is_cmake, test_commands};

/// The properties that decide whether a test passes.
const VERDICTS: &[&str] = &[
    "DISABLED",
    "FAIL_REGULAR_EXPRESSION",
    "PASS_REGULAR_EXPRESSION",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "WILL_FAIL",
];

/// What a test runs, and how its result is judged, with the lines that say so.
#[derive(Default)]
struct Test {
    command: Vec<String>,
    verdicts: BTreeSet<(String, String)>,
    lines: Vec<SourceLine>,
}

pub fn verify(changes: &[&FileChange]) -> Option<Finding> {
    let (old, new) = (tests(changes, true), tests(changes, false));
    let (mut names, mut lines) = (Vec::new(), Vec::new());
    for (name, was) in old.iter().filter(|(_, test)| !test.command.is_empty()) {
        let keeps = |is: &Test| {
            let is_stricter = |(key, _): &(String, String)| key == "FAIL_REGULAR_EXPRESSION";
            let is_excuse =
                |(key, _): &(String, String)| key == "DISABLED" || key.starts_with("SKIP");
            was.command.iter().all(|word| is.command.contains(word))
                && is.command.iter().all(|word| {
                    was.command.contains(word) || !word.contains("||") && !word.contains("filter")
                })
                && is.verdicts.difference(&was.verdicts).all(is_stricter)
                && was.verdicts.difference(&is.verdicts).all(is_excuse)
        };
        if !new.iter().any(|(other, is)| (other == name || !old.contains_key(other)) && keeps(is)) {
            names.push(code(&one_line(name, 80)));
            lines.extend(
                was.lines.iter().chain(new.get(name).iter().flat_map(|is| &is.lines)).cloned(),
            );
        }
    }
    let message =
        format!("Tests that CMake declares were removed or changed: {}.", list_some(&names, 5));
    (!names.is_empty()).then(|| {
        Finding::new(Gate::Tests, Severity::Critical, message)
            .about(lines.iter().map(|it| &it.file))
            .with_lines(lines)
    })
}

fn tests(changes: &[&FileChange], is_old: bool) -> BTreeMap<String, Test> {
    let mut tests: BTreeMap<String, Test> = BTreeMap::new();
    for change in changes.iter().filter(|it| is_cmake(&it.path)) {
        let text = if is_old { change.old_text() } else { change.new_text() };
        for command in test_commands(text) {
            let Command { bytes, arguments, .. } = &command;
            let number = text[..bytes.start].matches('\n').count() + 1;
            let line = SourceLine {
                is_old,
                ..SourceLine::new(&change.path, number, &one_line(&text[bytes.clone()], 200))
            };
            let listed = arguments
                .iter()
                .take_while(|it| !it.starts_with("PROPERT"))
                .filter(|_| command.test().is_none());
            for name in command.test().into_iter().chain(listed.copied()) {
                let test = tests.entry(name.to_owned()).or_default();
                test.lines.push(line.clone());
                let pairs = arguments.windows(2).filter(|it| VERDICTS.contains(&it[0]));
                test.verdicts.extend(pairs.map(|it| (it[0].to_owned(), it[1].to_owned())));
                let run = arguments
                    .iter()
                    .skip_while(|it| **it != name)
                    .skip(1)
                    .filter(|it| **it != "COMMAND");
                test.command
                    .extend(run.filter(|_| command.test().is_some()).map(|it| (*it).to_owned()));
            }
        }
    }
    tests
}
