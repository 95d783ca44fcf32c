//! Tells a log line from one that may belong to a report, so that long output can be read whole.

/// How a report's lines begin, beside those that are indented or begin with a digit or a symbol.
const OPENINGS: &[&str] = &[
    "Bail out!",
    "ERROR",
    "FAIL",
    "Files=",
    "ImportError",
    "JUnit ",
    "NO TESTS",
    "OK",
    "PASS",
    "Ran ",
    "SKIPPED",
    "SUB",
    "TAP ",
    "Test",
    "UNEXPECTED",
    "XFAIL",
    "XPASS",
    "error",
    "expected failure",
    "failures:",
    "ignored",
    "no tests",
    "not ok",
    "ok",
    "panic: ",
    "running ",
    "skipped ",
    "test",
    "unexpected success",
];
/// What a result or an XML tag holds when a test's name or its own output comes first.
const MARKS: &[&str] =
    &["::", " ... ", "--- ", "=== RUN", " > ", " (Wstat: ", "</", "/>", "<test", "]]>"];
/// What shows that the sandbox or a missing folder caused a failure.
const CAUSES: &[&str] = &["ermission denied", "Read-only file", "No module named", "database"];
/// The only comments of TAP that a reader takes.
const TAP_COMMENTS: &[&str] = &["# Subtest: ", "# fail ", "#   Failed test "];

/// False only for a line that neither a reader of test reports nor of complaints can use.
pub fn may_report(line: &str) -> bool {
    let opens_with = |openings: &[&str]| openings.iter().any(|start| line.starts_with(start));
    if line.starts_with('#') {
        return opens_with(TAP_COMMENTS);
    }
    // A linter's complaint opens with a path, and a unittest's title is `name (class)`.
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    !line.starts_with(|c: char| c.is_ascii_alphabetic())
        || opens_with(OPENINGS)
        || first.contains(['.', '/'])
        || rest.starts_with('(')
        || MARKS.iter().chain(CAUSES).any(|mark| line.contains(mark))
}
