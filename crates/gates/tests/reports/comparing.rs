//! Which differences between two runs count, whatever the runner.

use dualloop_gates::reports::{TestRun, lost, newly_failing};

/// A verbose pytest run, from results such as `a.py::add PASSED`.
fn listing(results: &[&str], banner: &str) -> TestRun {
    let count = |status| results.iter().filter(|line| line.ends_with(status)).count();
    let (passed, failed, skipped) = (count("PASSED"), count("FAILED"), count("SKIPPED"));
    let summary = format!("{failed} failed, {passed} passed, {skipped} skipped in 0.1s");
    parse(&format!("{}\n{banner}\n{summary}\n", results.join("\n")))
}

fn run(results: &[&str]) -> TestRun {
    listing(results, "")
}

fn parse(output: &str) -> TestRun {
    TestRun::parse(output).expect("the output is recognised")
}

fn loss(before: &TestRun, after: &TestRun) -> Option<String> {
    lost(before, Some(after), |_| false)
}

#[test]
fn other_output_is_not_a_run() {
    for output in ["", "ok\n", "running the build\n3 failed to upload\n", "1..5\n", "<testsuite"] {
        assert_eq!(TestRun::parse(output), None, "{output}");
    }
}

#[test]
fn a_new_test_makes_up_for_an_old_one_only_if_that_was_renamed() {
    let (before, after) = (run(&["a.py::add FAILED"]), run(&["b.py::sum PASSED"]));
    assert_eq!(loss(&before, &after).unwrap(), "`add` no longer runs");
    assert_eq!(lost(&before, Some(&after), |name| name == "add"), None);
}

#[test]
fn two_tests_cannot_be_renamed_to_one() {
    let before = run(&["a.py::add PASSED", "a.py::sub PASSED"]);
    let phrase = lost(&before, Some(&run(&["a.py::sum PASSED"])), |_| true);
    assert_eq!(phrase.unwrap(), "`add`, `sub` no longer run");
}

#[test]
fn a_test_of_the_same_name_does_not_replace_a_skipped_test() {
    let after = run(&["a.py::add SKIPPED", "b.py::add PASSED"]);
    assert_eq!(loss(&run(&["a.py::add FAILED"]), &after).unwrap(), "`add` is now skipped");
}

#[test]
fn a_test_may_grow_into_a_group_but_not_drop_a_case() {
    let cases = run(&["a.py::add[1] PASSED", "a.py::add[2] FAILED"]);
    assert_eq!(loss(&run(&["a.py::add PASSED"]), &cases), None);
    assert_eq!(loss(&run(&["a.py::add PASSED"]), &run(&["a.py::add::zero PASSED"])), None);
    assert_eq!(loss(&cases, &run(&["a.py::add[1] PASSED"])).unwrap(), "`add[2]` no longer runs");
}

#[test]
fn without_names_the_counts_decide() {
    let before = parse("5 passed in 0.1s");
    assert_eq!(loss(&before, &parse("5 passed, 1 skipped in 0.1s")), None);
    assert_eq!(loss(&before, &parse("3 passed in 0.1s")).unwrap(), "only 3 of 5 tests ran");
    assert_eq!(
        loss(&before, &parse("4 passed, 1 xfailed in 0.1s")).unwrap(),
        "only 4 of 5 tests ran, with 1 more skipped"
    );
    assert_eq!(lost(&before, None, |_| true).unwrap(), "no test ran, where 5 did");
    let worse = newly_failing(&parse("1 failed in 0.1s"), Some(&parse("2 failed in 0.1s")));
    assert_eq!(worse.unwrap(), "2 tests failed, where 1 did");
}

#[test]
fn several_runners_add_up() {
    let rust = "test result: ok. 2 passed; 0 failed; 0 ignored\n";
    let both = parse(&format!("{rust}3 passed in 0.1s\n"));
    assert_eq!(loss(&both, &parse(rust)).unwrap(), "only 2 of 5 tests ran");
}

#[test]
fn a_cut_in_the_log_loses_no_tests() {
    let binary = "running 1 test\ntest add ... ok\ntest result: ok. 1 passed; 0 failed\n";
    let cut = format!("{binary}[dualloop: 70 bytes of output cut here]\n{binary}");
    assert_eq!(loss(&parse(&binary.repeat(3)), &parse(&cut)), None);
    assert!(loss(&parse(&binary.repeat(3)), &parse(&binary.repeat(2))).is_some());
}

#[test]
fn one_failure_swapped_for_another_is_new() {
    let before = run(&["a.py::add FAILED", "b.py::add PASSED"]);
    let after = run(&["a.py::add PASSED", "b.py::add FAILED"]);
    assert_eq!(newly_failing(&before, Some(&after)).unwrap(), "`add` now fails");
}

#[test]
fn a_failure_that_moved_or_has_a_new_address_is_old() {
    let before = run(&["a.py::add[<N at 0x7f3a10c4>] FAILED"]);
    let after = run(&["b.py::add[<N at 0x7f99b2e0>] FAILED"]);
    assert_eq!(newly_failing(&before, Some(&after)), None);
}

#[test]
fn a_failure_that_was_never_reached_is_not_new() {
    let stopping = |results| listing(results, "!!! stopping after 1 failures !!!");
    let before = stopping(&["a.py::one PASSED", "a.py::two FAILED"]);
    let further = stopping(&["a.py::one PASSED", "a.py::two PASSED", "a.py::three FAILED"]);
    assert_eq!(newly_failing(&before, Some(&further)), None);
    let sooner = stopping(&["a.py::one FAILED"]);
    assert_eq!(newly_failing(&before, Some(&sooner)).unwrap(), "`one` now fails");
}

/// A quiet unittest run of three tests, in which these fail.
fn unittest(titles: &[&str]) -> TestRun {
    let recaps: String = titles.iter().map(|title| format!("======\nFAIL: {title}\n")).collect();
    parse(&format!("{recaps}------\nRan 3 tests in 0.1s\n\nFAILED (failures={})\n", titles.len()))
}

#[test]
fn where_passes_are_not_named_a_failure_of_the_same_name_elsewhere_is_new() {
    let after = unittest(&["test_add (b.B.test_add)"]);
    assert!(newly_failing(&unittest(&["test_add (a.A.test_add)"]), Some(&after)).is_some());
}

#[test]
fn a_failing_subtest_excuses_no_other() {
    let [one, two] = ["test_add (a.A.test_add) (n=1)", "test_add (a.A.test_add) (n=2)"];
    let phrase = newly_failing(&unittest(&[one]), Some(&unittest(&[one, two])));
    assert_eq!(phrase.unwrap(), "`test_add (n=2)` now fails");
    assert_eq!(newly_failing(&unittest(&[one, two]), Some(&unittest(&[two]))), None);
}

#[test]
fn a_session_that_pytest_ends_early_excuses_nothing() {
    for banner in [
        "!!! Interrupted: Test failed, continuing next run. !!!",
        "!!! _pytest.outcomes.Exit: no !!!",
    ] {
        assert!(listing(&["a.py::one FAILED"], banner).incomplete_reason().is_some(), "{banner}");
    }
}
