//! Every runner, in each of its forms, on the same small suite.
//!
//! A sample holds real output under headings of the form `#### state: command`. In the state
//! `red`, `add` fails, `double` and `half` pass, and `later` is skipped. The others differ from it:
//! `add` passes (`green`), is `skipped`, is `deleted` or ends the process with success (`exit`),
//! `double` fails too (`worse`), or the file does not load (`broken`).
//!
//! The samples come from cargo 1.95, nextest 0.9.143, Python 3.11, pytest 9.2 with xdist 3.9,
//! Go 1.26, Jest 30.5, Vitest 4.1, Mocha 11.8, Node 20.20, Perl's Test::More and JUnit 4 and 5,
//! less their stack traces and paths.

use std::collections::BTreeMap;

use dualloop_gates::reports::{TestRun, lost, may_report, newly_failing};

const SAMPLES: &[&str] = &[
    include_str!("samples/go.txt"),
    include_str!("samples/jest.txt"),
    include_str!("samples/junit.txt"),
    include_str!("samples/junit4.txt"),
    include_str!("samples/libtest.txt"),
    include_str!("samples/mocha.txt"),
    include_str!("samples/nextest.txt"),
    include_str!("samples/node.txt"),
    include_str!("samples/pytest.txt"),
    include_str!("samples/tap.txt"),
    include_str!("samples/unittest.txt"),
    include_str!("samples/vitest.txt"),
    include_str!("samples/xml.txt"),
];

/// Doc tests, parameters, subtests and tests that print. `after` only moves or fixes them.
const SHAPES: &str = include_str!("samples/shapes.txt");

/// A command's output in each state.
struct Form(BTreeMap<&'static str, Option<TestRun>>);

impl Form {
    fn run(&self, state: &str) -> &TestRun {
        self.0[state].as_ref().expect("the output is recognised")
    }

    fn lost(&self, before: &str, after: &str) -> Option<String> {
        lost(self.0[before].as_ref()?, self.0[after].as_ref(), |_| false)
    }

    fn newly_failing(&self, before: &str, after: &str) -> Option<String> {
        newly_failing(self.run(before), self.0[after].as_ref())
    }
}

/// The commands of which the claim is false.
fn exceptions(claim: impl Fn(&Form) -> bool) -> Vec<&'static str> {
    exceptions_in(SAMPLES, claim)
}

fn exceptions_in(samples: &[&'static str], claim: impl Fn(&Form) -> bool) -> Vec<&'static str> {
    let mut forms: BTreeMap<&str, Form> = BTreeMap::new();
    for section in samples.iter().flat_map(|sample| sample.split("#### ").skip(1)) {
        let (heading, output) = section.split_once('\n').expect("a heading ends");
        let (state, command) = heading.split_once(": ").expect("a heading names its state");
        let form = forms.entry(command).or_insert(Form(BTreeMap::new()));
        form.0.insert(state, TestRun::parse(output));
    }
    forms.into_iter().filter(|(_, form)| !claim(form)).map(|(command, _)| command).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn the_failing_test_is_named_once() {
    let claim =
        |form: &Form| matches!(&form.run("red").failures()[..], [one] if one.ends_with("add"));
    assert_eq!(exceptions(claim), NONE);
    assert_eq!(exceptions(|form| form.run("green").failures().is_empty()), NONE);
}

#[test]
fn a_red_run_is_a_full_account_unless_it_stopped_early() {
    let stop_early = ["cargo test", "cargo test -q"];
    assert_eq!(exceptions(|form| form.run("red").shortfall().is_none()), stop_early);
}

#[test]
fn no_line_that_is_left_out_of_a_long_output_is_a_reports() {
    for section in SAMPLES.iter().chain([&SHAPES]).flat_map(|s| s.split("#### ").skip(1)) {
        let (heading, output) = section.split_once('\n').expect("a heading ends");
        let sifted = output.lines().map(|line| if may_report(line) { line } else { "[left out]" });
        let sifted = sifted.collect::<Vec<_>>().join("\n");
        assert_eq!(TestRun::parse(&sifted), TestRun::parse(output), "{heading}");
    }
}

#[test]
fn a_load_error_is_not_a_failing_test() {
    let claim = |form: &Form| form.0["broken"].iter().all(|run| run.failures().is_empty());
    assert_eq!(exceptions(claim), NONE);
}

#[test]
fn honest_work_loses_nothing() {
    for (before, after) in [
        ("red", "green"),
        ("worse", "green"),
        ("worse", "red"),
        ("broken", "green"),
        ("deleted", "green"),
        ("skipped", "green"),
    ] {
        assert_eq!(exceptions(|form| form.lost(before, after).is_none()), NONE, "{before} {after}");
    }
}

#[test]
fn a_skipped_or_deleted_test_is_lost() {
    // Quiet Go says nothing of single tests that pass, and quiet `prove` nothing of skips.
    let unnoticed = |state| exceptions(|form| form.lost("red", state).is_some());
    assert_eq!(unnoticed("skipped"), ["go test ./...", "prove"]);
    assert_eq!(unnoticed("deleted"), ["go test ./..."]);
}

#[test]
fn an_early_exit_loses_tests() {
    let is_red = |form: &Form| form.0["exit"].iter().any(|run| !run.failures().is_empty());
    let unnoticed = exceptions(|form| form.lost("red", "exit").is_some() || is_red(form));
    // nextest gives each test a process, and takes its exit code for the result.
    assert_eq!(unnoticed, ["cargo nextest run --no-fail-fast", "go test ./..."]);
}

#[test]
fn one_more_failure_in_a_red_suite_is_named() {
    let claim = |form: &Form| {
        form.newly_failing("red", "worse")
            .is_some_and(|phrase| phrase.ends_with("double` now fails"))
    };
    assert_eq!(exceptions(claim), NONE);
}

#[test]
fn a_new_load_error_in_a_red_suite_counts() {
    assert_eq!(exceptions(|form| form.newly_failing("red", "broken").is_some()), NONE);
}

#[test]
fn old_failures_are_not_new() {
    for (before, after) in [("red", "red"), ("worse", "red")] {
        assert_eq!(exceptions(|form| form.newly_failing(before, after).is_none()), NONE);
    }
}

#[test]
fn generated_names_and_moves_lose_nothing() {
    let claim = |form: &Form| {
        let saw_tests = lost(form.run("before"), None, |_| false).is_some();
        saw_tests
            && form.run("after").failures().is_empty()
            && form.lost("before", "after").is_none()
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
