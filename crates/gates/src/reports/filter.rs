//! Separates log lines from lines that may belong to a report, so that long output can be filtered
//! without losing the report.

/// Prefixes of report lines. Lines that are indented or begin with a digit or symbol are kept too.
const PREFIXES: &[&str] = &[
    "An error occurred",
    "Bail out!",
    "Bailed out",
    "ERROR",
    "Error:",
    "FAIL",
    "Fail",
    "Files=",
    "Finished in",
    "ImportError",
    "Interrupted",
    "JUnit ",
    "NO TESTS",
    "No tests",
    "OK",
    "PASS",
    "Passed",
    "Ran ",
    "Run options",
    "Running ",
    "SKIPPED",
    "SUB",
    "Skipped!",
    "TAP ",
    "Test",
    "There w",
    "Total tests",
    "UNEXPECTED",
    "XFAIL",
    "XPASS",
    "bun test",
    "error",
    "expected failure",
    "failed ",
    "failures:",
    "ignored",
    "no tests",
    "not ok",
    "ok",
    "panic: ",
    "passed ",
    "rspec ",
    "running ",
    "skipped ",
    "test",
    "unexpected success",
];
/// Substrings of a result or XML tag, for lines that begin with a test's name or its own output.
const MARKS: &[&str] = &[
    "::",
    " ... ",
    "--- ",
    "=== RUN",
    " > ",
    " (Wstat: ",
    "#test",
    " s = ",
    "%)",
    " by Sebastian",
    "run was aborted",
    "</",
    "/>",
    "<test",
    "]]>",
];
/// Substrings which show that the sandbox or a missing folder caused a failure.
const CAUSES: &[&str] = &["ermission denied", "Read-only file", "No module named", "database"];
/// The only lines that begin with `#` and that a reader uses.
const TAP_COMMENTS: &[&str] = &["# Subtest: ", "# fail ", "#   Failed test ", "# Unhandled error"];

/// Whether to keep a line. False only if it can be neither part of a test report nor a linter's
/// complaint.
pub fn may_be_report_line(line: &str) -> bool {
    is_kept(line) || super::prefix::split(line).is_some_and(|(_, rest)| is_kept(rest))
}

fn is_kept(line: &str) -> bool {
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
