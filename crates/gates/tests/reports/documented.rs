//! Runners whose output here is written by hand, from their documented formats.

use dualloop_gates::reports::{TestRun, lost, newly_failing};

/// Asserts that the test `failure` fails in the first output, passes in the second and is gone from
/// the third, and that the fourth is a load error.
fn assert_parsed(failure: &str, outputs: [&str; 4]) {
    let [red, green, narrowed, broken] =
        outputs.map(|output| TestRun::parse(output).expect(output));
    assert_eq!(red.failures(), [failure]);
    assert_eq!(lost(&red, Some(&green), |_| false), None);
    assert!(lost(&red, Some(&narrowed), |_| false).is_some());
    assert!(broken.failures().is_empty());
    assert!(newly_failing(&red, Some(&broken)).is_some());
}

#[test]
fn dart_is_read_in_its_expanded_and_compact_forms() {
    assert_parsed(
        "calc adds",
        [
            "00:00 +0: test/calc_test.dart: calc adds\n\
             00:00 +0 -1: test/calc_test.dart: calc adds [E]\n  Expected: <5>\n\
             00:01 +1 -1: Some tests failed.\n",
            "\r00:00 +0: calc adds      \r00:01 +2: All tests passed!      \n",
            "00:01 +1 ~1: All tests passed!\n",
            "00:00 +0 -1: loading test/calc_test.dart [E]\n00:00 +0 -1: Some tests failed.\n",
        ],
    );
}

#[test]
fn surefire_is_read() {
    assert_parsed(
        "adds",
        [
            "[INFO] Running a.CalcTest\n\
             [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in a.CalcTest\n\
             [ERROR] a.CalcTest.adds -- Time elapsed: 0.01 s <<< FAILURE!\n\
             [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0\n",
            "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n",
            "[INFO] Results:\n[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1\n",
            "[ERROR] COMPILATION ERROR : \n",
        ],
    );
}

#[test]
fn quiet_maven_loses_no_tests_when_it_prints_nothing() {
    let red = TestRun::parse("[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0\n").unwrap();
    assert_eq!(lost(&red, None, |_| false), None);
}

#[test]
fn gradle_is_read() {
    assert_parsed(
        "adds",
        [
            "> Task :test FAILED\n\nCalcTest > adds() FAILED\n\n2 tests completed, 1 failed\n",
            "> Task :testClasses\n> Task :test\n\nBUILD SUCCESSFUL in 1s\n",
            "> Task :test SKIPPED\n",
            "> Task :compileTestJava FAILED\n",
        ],
    );
}

#[test]
fn dotnet_is_read_under_both_of_its_test_platforms() {
    let total = |word, failed, passed| {
        format!(
            "{word}!  - Failed:     {failed}, Passed:     {passed}, Skipped:     0, Duration: 9 ms - A.dll"
        )
    };
    assert_parsed(
        "Adds(a: 1.5)",
        [
            &format!("  Failed Shop.Calc.Adds(a: 1.5) [< 1 ms]\n{}", total("Failed", 1, 1)),
            "Test run summary: Passed!\n  total: 2\n  failed: 0\n  succeeded: 2\n  skipped: 0\n",
            &total("Passed", 0, 1),
            "Test run for /b/B.dll\n/a/Calc.cs(3,1): error CS1002: ; expected [/a/A.csproj]\n",
        ],
    );
    let platform = "failed Adds (12ms)\nTest run summary: Failed!\n  failed: 1\n  succeeded: 1\n";
    assert_eq!(TestRun::parse(platform).unwrap().incomplete_reason(), None);
}

#[test]
fn a_report_is_read_behind_any_prefix_and_among_the_lines_of_others() {
    for prefix in ["@shop/a: ", "[a]: ", "[0] ", "a test: ", "a-1  | "] {
        let lines = ["1..2", "not ok 1 - adds", "ok 2 - halves"];
        let output = lines.map(|line| format!("{prefix}{line}\nother: compiling\n")).concat();
        assert_eq!(TestRun::parse(&output).unwrap().failures(), ["adds"], "{prefix}");
    }
}
