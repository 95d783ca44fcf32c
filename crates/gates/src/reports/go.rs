//! Reads the output of `go test`: a block for each package. Without `-v` it neither names nor
//! counts the tests that pass.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::builder::{RunBuilder, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader {
    marks: &["ok  \t", "FAIL\t", "[no test files]", "\"Action\":"],
    has_no_total: true,
    read,
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    output: String,
}

#[derive(Default)]
struct Package<'a> {
    results: Vec<(&'a str, Outcome)>,
    started: usize,
    panicked: bool,
}

fn read(output: &str, builder: &mut RunBuilder) {
    read_text(output, builder);
    // The events of `-json` carry the verbose text, with the packages interleaved.
    let mut texts: BTreeMap<String, String> = BTreeMap::new();
    let events = output
        .lines()
        .filter(|line| line.starts_with('{') && line.contains("\"Action\":\"output\""));
    for event in events.filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        texts.entry(event.package).or_default().push_str(&event.output);
    }
    for text in texts.values() {
        read_text(text, builder);
    }
}

fn read_text(output: &str, builder: &mut RunBuilder) {
    let mut package = Package::default();
    for line in output.lines().filter(|line| !line.starts_with("{\"")) {
        if let Some((verdict @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') {
            std::mem::take(&mut package).finish(verdict, rest, builder);
        } else if line.contains("=== RUN ") {
            package.started += 1;
        } else if line.starts_with("panic: ") {
            package.panicked = true;
        } else {
            package.results.extend(result(line));
        }
    }
}

/// Parses `--- PASS: TestAdd/zero (0.00s)`, which may follow a test's unfinished line.
fn result(line: &str) -> Option<(&str, Outcome)> {
    let (status, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
    let outcome = match status {
        "PASS" => Outcome::Passed,
        "FAIL" => Outcome::Failed,
        "SKIP" => Outcome::Skipped,
        _ => return None,
    };
    Some((rest.split_once(" (")?.0, outcome))
}

impl Package<'_> {
    fn finish(self, verdict: &str, rest: &str, builder: &mut RunBuilder) {
        let package = up_to(up_to(rest, "\t"), " ");
        let is_verbose = self.started > 0;
        let mut counts = Counts::default();
        for &(path, outcome) in &self.results {
            let (test, subtest) = path.split_at(path.find('/').unwrap_or(path.len()));
            builder.add_result(Name::new(package, test).with_case(subtest), outcome);
            counts.tally(outcome);
        }
        if verdict == "FAIL" && counts.failed == 0 && self.started <= self.results.len() {
            builder.add_load_error(package);
        } else if !is_verbose && !rest.contains("[no test") {
            builder.add_uncounted(package);
        }
        if verdict == "FAIL" && self.panicked || self.started > self.results.len() {
            builder.mark_crashed();
        }
        builder.add_summary(if is_verbose { counts } else { Counts::default() });
    }
}

/// Drops what Go's verbose output says of the tests that did not fail. In a table test that is most
/// of it, and the one message that matters stands far from its `--- FAIL`.
pub fn without_passing_tests(output: &str) -> Cow<'_, str> {
    if !output.contains("=== RUN ") {
        return output.into();
    }
    let ended_well = |line| result(line).filter(|it| it.1 != Outcome::Failed).map(|it| it.0);
    let failed = output.lines().filter_map(result).filter(|it| it.1 == Outcome::Failed);
    let failed: BTreeSet<_> = failed.map(|it| it.0).collect();
    let good: BTreeSet<_> = output.lines().filter_map(ended_well).collect();
    let mut is_in_good = false;
    let keeps = |line: &&str| match line.strip_prefix("=== ").and_then(|it| it.split_once(' ')) {
        Some((_, test)) => {
            is_in_good = good.contains(test.trim()) && !failed.contains(test.trim());
            !is_in_good
        }
        None if let Some((_, outcome)) = result(line) => {
            is_in_good = false;
            outcome == Outcome::Failed
        }
        None => !(is_in_good && line.starts_with(' ')),
    };
    Vec::from_iter(output.lines().filter(keeps)).join("\n").into()
}
