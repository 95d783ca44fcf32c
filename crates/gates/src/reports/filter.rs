//! Separates log lines from lines that may belong to a report, so that long output can be filtered
//! without losing the report.

/// Prefixes of report lines. Lines that are indented or begin with a digit or symbol are kept too.
const PREFIXES: &[&str] = &[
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
/// Substrings of a result or XML tag, for lines that begin with a test's name or its own output.
const MARKS: &[&str] =
    &["::", " ... ", "--- ", "=== RUN", " > ", " (Wstat: ", "</", "/>", "<test", "]]>"];
/// Substrings which show that the sandbox or a missing folder caused a failure.
const CAUSES: &[&str] = &["ermission denied", "Read-only file", "No module named", "database"];
/// The only TAP comments that a reader uses.
const TAP_COMMENTS: &[&str] = &["# Subtest: ", "# fail ", "#   Failed test "];

/// Whether to keep a line. False only if it can be neither part of a test report nor a linter's
/// complaint.
pub fn may_be_report_line(line: &str) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|start| line.starts_with(start));
    if line.starts_with('#') {
        return starts_with_any(TAP_COMMENTS);
    }
    // A linter's complaint opens with a path, and a unittest's title is `name (class)`.
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    !line.starts_with(|c: char| c.is_ascii_alphabetic())
        || starts_with_any(PREFIXES)
        || first.contains(['.', '/'])
        || rest.starts_with('(')
        || MARKS.iter().chain(CAUSES).any(|mark| line.contains(mark))
}
