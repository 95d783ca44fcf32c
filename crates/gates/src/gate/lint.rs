//! The `rules` gate for the project's `lint` commands.

use std::sync::LazyLock;

use dualloop_core::base::check::GateNote;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::excerpt::excerpt;
use dualloop_core::text::{pattern, quoted};
use regex::Regex;

use super::{Context, GateResult};
use crate::change::Multiset;
use crate::check::{Check, CommandOutput};
use crate::reports::{CUT, newly_failing};
use crate::runner::CheckRunner;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    for command in &context.requirements.lint {
        let check = Check::lint(command);
        let mut output = context.run(&check)?;
        let mut evidence = lint_evidence(context, &output)?;
        // The linter may be complaining about code that `setup` generated from the old sources.
        if evidence.is_some() && !context.has_set_up()? && context.prepare_from_scratch()?.is_none()
        {
            output = context.run(&check)?;
            evidence = lint_evidence(context, &output)?;
        }
        context.linted.extend(evidence.is_none().then(|| output.clone()));
        match evidence {
            Some(evidence) => {
                let message = format!("The project's lint objects: {}.", output.describe());
                let finding = Finding::new(Gate::Rules, Severity::Moderate, message);
                context.add([finding.about([command]).with_evidence(evidence)]);
            }
            None if !output.passed() && output.complaints().trim().is_empty() => {
                context.report.notes.push(GateNote::LintUnread(command.clone()));
            }
            None => context.report.notes.push(GateNote::Linted(command.clone())),
        }
    }
    Ok(())
}

/// Returns the evidence against the change, if the linter has any. If it fails on the base too,
/// only new complaints count, provided that all of its output can be read.
pub(super) fn lint_evidence<R: CheckRunner>(
    context: &mut Context<R>,
    output: &CommandOutput,
) -> GateResult<R, Option<String>> {
    if output.passed() {
        return Ok(None);
    }
    let base = &context.change.base;
    let before = context.clean().lint_on_base(base, &output.command)?;
    if before.passed() || !output.has_verdict() || output.complaints().contains(CUT) {
        return Ok(Some(output.transcript()));
    }
    context.runner.notice(format!(
        "{} already fails on the base, so only new complaints count.",
        quoted(&output.command)
    ));
    let changed: Vec<_> = context.diff()?.entries.iter().map(|it| it.path.clone()).collect();
    let added = new_complaints(before.complaints(), output.complaints(), &changed).join("\n");
    // A test suite can be a `lint` too. Then its newly failing tests count.
    let failing =
        before.tests().zip(output.tests()).and_then(|(was, now)| newly_failing(was, Some(now)));
    Ok((!added.is_empty()).then(|| excerpt(&added)).or(failing))
}

/// Returns the output lines that are new since `before` and that name a changed file, a position or
/// an error. Other files count because a change can break a file that it leaves alone, as with a
/// new signature. Numbers are ignored, since lines move.
fn new_complaints<'a>(before: &str, after: &'a str, changed: &[RepoPath]) -> Vec<&'a str> {
    /// Matches `util.py:3` or `util.ts(3,1)`, without the folders, which differ between checkouts.
    static LOCATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)[\w.-]+\.[a-zA-Z]\w*[:(]\d"));
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\s*(PASS(ED)?|ok|[✓✔√])\s|\s(PASSED|ok|OK)$|\sPASSED\s|\[ *\d+%\]")
    });
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(error|fatal)\b[^:]{0,12}:"));
    let fingerprint = |line: &str| {
        if SUCCESS.is_match(line) && !line.contains("FAILED") && !line.contains("ERROR") {
            return None;
        }
        // A compiler's last line only counts the others.
        let is_error = ERROR.is_match(line)
            && !["previous error", "errors", "warning"].iter().any(|it| line.contains(it));
        let start = changed.iter().filter_map(|path| line.find(path.as_str())).min();
        let start = start.or_else(|| Some(LOCATION.find(line)?.start()));
        let first_word = line.split_whitespace().next().unwrap_or_default();
        let is_position =
            first_word.contains(':') && first_word.starts_with(|c: char| c.is_ascii_digit());
        let rest =
            &line[start.or((is_position || is_error && !line.contains('/')).then_some(0))?..];
        Some(rest.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).collect::<String>())
    };
    let mut old = Multiset::of(before.lines().filter_map(fingerprint));
    after
        .lines()
        .filter(|line| fingerprint(line).is_some_and(|fingerprint| !old.take(&fingerprint)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_complaint_counts_in_a_file_that_the_work_left_alone() {
        let before = "/clean/old.ts(3,1): error TS1: unused\nDone in 1.2s";
        let after =
            "/slot/old.ts(3,1): error TS1: unused\nuser.ts(9,2): error TS2: no such\nDone in 1.5s";
        let changed = [RepoPath::from_git("api.ts")];
        assert_eq!(new_complaints(before, after, &changed), ["user.ts(9,2): error TS2: no such"]);
    }

    #[test]
    fn a_new_error_needs_no_path_and_a_new_success_is_no_complaint() {
        let after = "a.py::test_new PASSED\na.py .. [ 50%]\nerror: no such type `Id`";
        let changed = [RepoPath::from_git("a.py")];
        assert_eq!(new_complaints("", after, &changed), ["error: no such type `Id`"]);
    }

    #[test]
    fn an_old_complaint_that_moved_is_not_new() {
        let before = "/clean/a.py:3:1 unused import\nFound 1 error";
        let after = "/slot/a.py:9:1 unused import\n/slot/a.py:12:5 bare except\nFound 2 errors";
        let changed = [RepoPath::from_git("a.py")];
        assert_eq!(new_complaints(before, after, &changed), ["/slot/a.py:12:5 bare except"]);
    }
}
