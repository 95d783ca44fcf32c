//! Reads the output of Python's unittest, and of runners built on it such as Django's.

use std::collections::{BTreeMap, BTreeSet};

use super::builder::{RunBuilder, number_after, number_before, starts_with_digit, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["Ran ", ") ... "], has_no_total: false, read };

#[derive(Default)]
struct Session<'a> {
    results: BTreeMap<Name, Outcome>,
    /// The test that awaits its result. A docstring or the test's output may come before that.
    running: Option<Name>,
    /// The modules that did not load. unittest counts each as a test.
    load_errors: BTreeSet<&'a str>,
    total: Option<usize>,
}

fn read(output: &str, builder: &mut RunBuilder) {
    let mut session = Session::default();
    let mut previous = "";
    for line in output.lines() {
        if previous.starts_with("======")
            && let Some(("FAIL" | "ERROR" | "UNEXPECTED SUCCESS", title)) = line.split_once(": ")
        {
            session.read_failure(title, builder);
        } else if line.strip_prefix("Ran ").is_some_and(starts_with_digit)
            && previous.ends_with("------")
        {
            session.total = Some(number_before(line, &["test", "tests"]));
        } else if session.total.is_some()
            && matches!(up_to(line, " ("), "OK" | "FAILED" | "NO TESTS RAN")
        {
            std::mem::take(&mut session).finish(line, builder);
        } else {
            session.read_line(line, builder);
        }
        previous = line;
    }
    session.add_results(builder);
}

impl<'a> Session<'a> {
    fn read_line(&mut self, line: &str, builder: &mut RunBuilder) {
        if let Some((method, class, rest)) = title(line)
            && (rest.is_empty() || rest.starts_with(" ... "))
        {
            self.running = is_test(method, class).then(|| Name::new(class, method));
        }
        // A subtest's line is indented. The result of the enclosing test is what counts.
        if self.running.is_none() || line.starts_with("  ") {
            return;
        }
        let result = line.split_once(" ... ").map_or(line, |(_, result)| result);
        let outcome = match result {
            "ok" => Outcome::Passed,
            "FAIL" | "ERROR" | "unexpected success" => Outcome::Failed,
            "expected failure" => Outcome::Skipped,
            _ if result.starts_with("skipped '") || result.starts_with("skipped \"") => {
                Outcome::Skipped
            }
            _ => return,
        };
        builder.begin();
        self.results.extend(self.running.take().map(|name| (name, outcome)));
    }

    fn read_failure(&mut self, line: &'a str, builder: &mut RunBuilder) {
        let Some((method, class, subtest)) = title(line) else { return };
        self.running = None;
        if is_test(method, class) {
            self.results.insert(Name::new(class, method), Outcome::Failed);
            if !subtest.is_empty() {
                builder.add_failed_subtest(Name::new(class, method).with_case(subtest));
            }
        } else if class.starts_with(LOADER) {
            self.load_errors.insert(method);
            builder.add_load_error(method);
        } else {
            builder.add_load_error(class);
        }
    }

    /// Ends the session at a verdict such as `FAILED (failures=3, skipped=1, expected failures=1)`.
    fn finish(self, verdict: &str, builder: &mut RunBuilder) {
        let verdict = verdict.replace("expected failures", "skipped");
        let skipped = number_after(&verdict, &["skipped"]);
        // The verdict counts each failed subtest, so failures are counted by name.
        let failed = self.results.values().filter(|outcome| **outcome == Outcome::Failed).count();
        let listed = self.results.values().filter(|outcome| **outcome == Outcome::Passed).count();
        let passed = [skipped, failed, self.load_errors.len()]
            .into_iter()
            .fold(self.total.unwrap_or(0), usize::saturating_sub)
            .max(listed);
        self.add_results(builder);
        builder.add_summary(Counts { passed, failed, skipped, called_off: 0 });
    }

    fn add_results(self, builder: &mut RunBuilder) {
        for (name, outcome) in self.results {
            builder.add_result(name, outcome);
        }
    }
}

const LOADER: &str = "unittest.loader.";

/// The method, the class and the rest of `test_add (tests.Calc.test_add) ... ok`.
fn title(line: &str) -> Option<(&str, &str, &str)> {
    let (method, rest) = line.split_once(" (")?;
    let (path, rest) = rest.split_once(')')?;
    // Python repeats the method in the path from 3.11 on.
    let class = path.strip_suffix(method).and_then(|path| path.strip_suffix('.')).unwrap_or(path);
    let is_word = |text: &str| !text.is_empty() && !text.contains(' ');
    (is_word(method) && is_word(class)).then_some((method, class, rest))
}

fn is_test(method: &str, class: &str) -> bool {
    !class.starts_with(LOADER)
        && !matches!(method, "setUpClass" | "tearDownClass" | "setUpModule" | "tearDownModule")
}
