//! Tests the analysis of a check's shell line.

use dualloop_gates::reports::{may_run_tests, may_write, report_files};

#[test]
fn plain_utilities_run_no_tests() {
    for line in [
        "true",
        "test -f a && ! grep -q 'x; make' a 2>&1",
        "if [ -e a ]; then cat a | wc -l; else exit 1; fi",
        "(cd docs; cat a b) >&2",
    ] {
        assert!(!may_run_tests(line), "{line}");
    }
}

#[test]
fn anything_else_may_run_tests() {
    for line in ["make", "true&&pytest", "echo \"$(make)\"", "cat a|sh", "./test", "echo 'open"] {
        assert!(may_run_tests(line), "{line}");
    }
}

#[test]
fn only_a_utility_that_reads_is_known_to_write_nothing() {
    assert!(!may_write("test -s a && grep -q b a"));
    for line in ["make", "echo a > b", "sort -o a a", "cat a|uniq - b", "sed -i s/a/b/ a"] {
        assert!(may_write(line), "{line}");
    }
}

#[test]
fn report_files_are_found_in_either_spelling() {
    let line = "pytest --junitxml=a.xml; pytest --junit-xml 'b c.xml' && jest --outputFile=d.json";
    assert_eq!(report_files(line), ["a.xml", "b c.xml"]);
}

#[test]
fn only_the_programs_that_a_line_plainly_needs_are_named() {
    for (line, expected, is_complete) in [
        ("CI=1 npm test && ./lint.sh 2>&1 | tee log", &["npm", "./lint.sh", "tee"][..], true),
        ("if test -f x; then make 'a; b'; fi", &["make"], true),
        ("make; cd web && ./run", &["make"], false),
        (". .venv/bin/activate && pytest", &[], false),
        ("PATH=bin:$PATH tool", &[], false),
        ("$PYTHON -m pytest", &[], false),
        ("gofmt -l $(git ls-files) x", &["gofmt"], false),
        ("gmake || make", &[], false),
        ("f() { g; }; f", &[], false),
    ] {
        let (found, complete) = dualloop_gates::reports::programs(line);
        assert_eq!((found.join(" "), complete), (expected.join(" "), is_complete), "{line}");
    }
}
