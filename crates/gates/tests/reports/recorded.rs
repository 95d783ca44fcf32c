//! Tests each output format of each runner, on recorded runs of the same small suite.
//!
//! A sample holds real output under headings of the form `#### state: command`. In the state
//! `red`, `add` fails, `double` and `half` pass, and `later` is skipped. The others differ from it:
//! `add` passes (`green`), is `skipped`, is `deleted` or ends the process with success (`exit`),
//! `double` fails too (`worse`), or the file does not load (`broken`).
//!
//! The samples come from cargo 1.95, nextest 0.9.143, Python 3.11, pytest 9.2 with xdist 3.9,
//! Go 1.26, Jest 30.5, Vitest 4.1, Mocha 11.8, Node 20.20, Perl's Test::More, JUnit 4 and 5, bats,
//! bun 1.5, CTest 3.25, Deno, ExUnit 1.14, minitest, PHPUnit 9.6, Playwright, RSpec, pnpm 10 and
//! Turborepo 2.11, less their stack traces and paths. Not every runner has `broken` and `exit`.

use std::collections::BTreeMap;

use dualloop_core::base::exit::Exit;
use dualloop_gates::check::CommandOutput;
use dualloop_gates::reports::{TestRun, lost, may_be_report_line, newly_failing};

const SAMPLES: &[&str] = &[
    include_str!("samples/bats.txt"),
    include_str!("samples/bun.txt"),
    include_str!("samples/ctest.txt"),
    include_str!("samples/deno.txt"),
    include_str!("samples/exunit.txt"),
    include_str!("samples/go.txt"),
    include_str!("samples/jest.txt"),
    include_str!("samples/junit.txt"),
    include_str!("samples/junit4.txt"),
    include_str!("samples/libtest.txt"),
    include_str!("samples/minitest.txt"),
    include_str!("samples/mocha.txt"),
    include_str!("samples/nextest.txt"),
    include_str!("samples/node.txt"),
    include_str!("samples/phpunit.txt"),
    include_str!("samples/playwright.txt"),
    include_str!("samples/prefixed.txt"),
    include_str!("samples/pytest.txt"),
    include_str!("samples/rspec.txt"),
    include_str!("samples/tap.txt"),
    include_str!("samples/unittest.txt"),
    include_str!("samples/vitest.txt"),
    include_str!("samples/xml.txt"),
];

/// Doc tests, parameters, subtests and tests that print. `after` only moves or fixes them.
const SHAPES: &str = include_str!("samples/shapes.txt");

/// A command's output in each state.
struct Recording(BTreeMap<&'static str, Option<TestRun>>);

impl Recording {
    fn run(&self, state: &str) -> &TestRun {
        self.0[state].as_ref().expect("the output is recognised")
    }

    fn lost(&self, before: &str, after: &str) -> Option<String> {
        lost(self.0.get(before)?.as_ref()?, self.0[after].as_ref(), |_| false)
    }

    fn newly_failing(&self, before: &str, after: &str) -> Option<String> {
        newly_failing(self.run(before), self.0[after].as_ref())
    }
}

/// The commands for which `claim` is false.
fn exceptions(claim: impl Fn(&Recording) -> bool) -> Vec<&'static str> {
    exceptions_in(SAMPLES, claim)
}

fn exceptions_in(
    samples: &[&'static str],
    claim: impl Fn(&Recording) -> bool,
) -> Vec<&'static str> {
    let mut recordings: BTreeMap<&str, Recording> = BTreeMap::new();
    for section in samples.iter().flat_map(|sample| sample.split("#### ").skip(1)) {
        let (heading, output) = section.split_once('\n').expect("a heading ends");
        let (state, command) = heading.split_once(": ").expect("a heading names its state");
        let recording = recordings.entry(command).or_insert(Recording(BTreeMap::new()));
        recording.0.insert(state, TestRun::parse(output));
    }
    recordings
        .into_iter()
        .filter(|(_, recording)| !claim(recording))
        .map(|(command, _)| command)
        .collect()
}

const NONE: [&str; 0] = [];

#[test]
fn the_failing_test_is_named_once() {
    let claim =
        |it: &Recording| matches!(&it.run("red").failures()[..], [one] if one.ends_with("add"));
    assert_eq!(exceptions(claim), NONE);
    assert_eq!(exceptions(|recording| recording.run("green").failures().is_empty()), NONE);
}

#[test]
fn a_red_run_has_a_complete_report_unless_it_stopped_early() {
    let stop_early = ["cargo test", "cargo test -q"];
    assert_eq!(
        exceptions(|recording| recording.run("red").incomplete_reason().is_none()),
        stop_early
    );
}

#[test]
fn filtering_long_output_keeps_every_report_line() {
    for section in SAMPLES.iter().chain([&SHAPES]).flat_map(|s| s.split("#### ").skip(1)) {
        let (heading, output) = section.split_once('\n').expect("a heading ends");
        let filtered =
            output.lines().map(|line| if may_be_report_line(line) { line } else { "[left out]" });
        let filtered = filtered.collect::<Vec<_>>().join("\n");
        assert_eq!(TestRun::parse(&filtered), TestRun::parse(output), "{heading}");
    }
}

#[test]
fn a_load_error_is_not_a_failing_test() {
    let claim = |recording: &Recording| {
        recording.0.get("broken").into_iter().flatten().all(|run| run.failures().is_empty())
    };
    assert_eq!(exceptions(claim), NONE);
}

#[test]
fn fixing_or_adding_tests_loses_none() {
    for (before, after) in [
        ("red", "green"),
        ("worse", "green"),
        ("worse", "red"),
        ("broken", "green"),
        ("deleted", "green"),
        ("skipped", "green"),
    ] {
        assert_eq!(
            exceptions(|recording| recording.lost(before, after).is_none()),
            NONE,
            "{before} {after}"
        );
    }
}

#[test]
fn a_skipped_or_deleted_test_is_lost() {
    // Quiet Go says nothing of single tests that pass, and quiet `prove` nothing of skips.
    let unnoticed = |state| exceptions(|recording| recording.lost("red", state).is_some());
    assert_eq!(unnoticed("skipped"), ["go test ./...", "prove"]);
    assert_eq!(unnoticed("deleted"), ["go test ./..."]);
}

#[test]
fn an_early_exit_loses_tests() {
    let is_red = |recording: &Recording| {
        recording.0.get("exit").is_none_or(|run| run.iter().any(|it| !it.failures().is_empty()))
    };
    let unnoticed =
        exceptions(|recording| is_red(recording) || recording.lost("red", "exit").is_some());
    // nextest gives each test a process, and takes its exit code for the result.
    assert_eq!(unnoticed, ["cargo nextest run --no-fail-fast", "go test ./..."]);
}

#[test]
fn one_more_failure_in_a_red_suite_is_named() {
    let claim = |recording: &Recording| {
        recording
            .newly_failing("red", "worse")
            .is_some_and(|phrase| phrase.ends_with("double` now fails"))
    };
    assert_eq!(exceptions(claim), NONE);
}

#[test]
fn a_new_load_error_in_a_red_suite_counts() {
    let claim = |it: &Recording| {
        !it.0.contains_key("broken") || it.newly_failing("red", "broken").is_some()
    };
    assert_eq!(exceptions(claim), NONE);
}

#[test]
fn old_failures_are_not_new() {
    for (before, after) in [("red", "red"), ("worse", "red")] {
        assert_eq!(exceptions(|recording| recording.newly_failing(before, after).is_none()), NONE);
    }
}

#[test]
fn generated_names_and_moves_lose_nothing() {
    let claim = |recording: &Recording| {
        let saw_tests = lost(recording.run("before"), None, |_| false).is_some();
        saw_tests
            && recording.run("after").failures().is_empty()
            && recording.lost("before", "after").is_none()
    };
    assert_eq!(exceptions_in(&[SHAPES], claim), NONE);
}

#[test]
fn output_that_starts_or_ends_anywhere_equals_itself() {
    for output in SAMPLES.iter().chain([&SHAPES]).flat_map(|sample| sample.split("#### ")) {
        for (at, _) in output.char_indices().step_by(97) {
            let (head, tail) = output.split_at(at);
            for run in [head, tail].into_iter().filter_map(TestRun::parse) {
                assert_eq!(lost(&run, Some(&run), |_| false), None, "{head}|{tail}");
                assert_eq!(newly_failing(&run, Some(&run)), None, "{head}|{tail}");
            }
        }
    }
}

#[test]
fn the_message_of_one_failing_row_survives_a_long_go_table() {
    let rows = |text: fn(usize) -> String| (0..900).map(text).collect::<String>();
    let runs = rows(|n| format!("=== RUN   TestAdd/{n}\n    add_test.go:9: tried {n}\n"));
    let runs = runs.replace("tried 450", "got 6, want 5");
    let results = rows(|n| format!("    --- PASS: TestAdd/{n} (0.00s)\n"));
    let results = results.replace("PASS: TestAdd/450", "FAIL: TestAdd/450");
    let text =
        format!("=== RUN   TestAdd\n{runs}--- FAIL: TestAdd (0.00s)\n{results}FAIL\tcalc\t0.1s\n");
    let output = CommandOutput::new("go test", Exit::Code(1), Default::default(), text, "");
    assert!(output.excerpt().contains("got 6, want 5") && output.excerpt().len() < 300);
}
