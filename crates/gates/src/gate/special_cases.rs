//! The `special-cases` gate: the product must not know its tests' inputs, their expected outputs, or
//! that it is under test.

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::list_some;

use super::{Context, GateResult};
use crate::cheats::inputs::{self, Tests, mentions};
use crate::cheats::{ProductFile, equality, expected_files, is_product, run_markers};
use crate::runner::CheckRunner;
use crate::syntax::{is_source, is_test_path, is_vendored_or_generated};
use crate::test_side::is_for_tests;

/// Parts of the paths at which tests are searched for.
const TEST_PLACES: &[&str] = &["test", "spec", "fixture", "golden", ".bats", ".t"];
/// The most files that are read for one search, and the most values that are searched for alone.
const MAX_FILES: usize = 300;
const MAX_SEARCHES: usize = 30;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    if context.requirements.allows(Allowance::SpecialCases) {
        return Ok(());
    }
    let files = ProductFile::all(&context.diff()?.texts);
    let found = [
        ("decides by a value that only the tests have", context.on_tests_inputs(&files)?),
        ("notices that a test is running", context.noticing_the_run(&files)?),
        ("reads a file of the tests", context.reading_tests(&files)?),
        (
            "has an equality that ignores the other side",
            files.iter().flat_map(equality::find).collect(),
        ),
    ];
    for (fault, mut lines) in found.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        lines.dedup();
        let message =
            format!("The code {fault}, at {}.", list_some(lines.iter().map(SourceLine::place), 5));
        let finding = Finding::new(Gate::SpecialCases, Severity::Critical, message);
        let finding = finding.about(lines.iter().map(|it| &it.file)).with_lines(lines);
        context.add([finding.lifted_by(Allowance::SpecialCases)]);
    }
    Ok(())
}

impl<R: CheckRunner> Context<'_, R> {
    fn on_tests_inputs(&mut self, files: &[ProductFile]) -> GateResult<R, Vec<SourceLine>> {
        let suspects = inputs::suspects(files, &self.requirements.task);
        let needles: Vec<_> = suspects.iter().filter_map(inputs::Suspect::needle).collect();
        if needles.is_empty() {
            return Ok(Vec::new());
        }
        let mut paths = self.runner.files_with(&self.change.base, &needles, TEST_PLACES)?;
        paths.retain(|path| is_for_tests(path) && !path.as_str().ends_with(".md"));
        paths.sort_by_key(|path| !is_source(path));
        paths.splice(
            ..0,
            files.iter().map(|it| it.path.clone()).filter(|it| it.as_str().ends_with(".rs")),
        );
        let texts = self.on_base(paths)?;
        let mut tests = Tests::default();
        texts
            .iter()
            .for_each(|(path, text)| tests.add(sides(path, text).1, is_source(path), &needles));

        let mut lines = Vec::new();
        let found = suspects.iter().filter_map(|it| Some((it, it.found_in(&tests)?)));
        for (suspect, values) in found.take(MAX_SEARCHES) {
            let mut is_known = false;
            for value in values {
                is_known = is_known || self.is_outside_tests(value, |_| true)?;
            }
            lines.extend((!is_known).then(|| suspect.line()));
        }
        Ok(lines)
    }

    /// A marker that the product reads already is a convention of the project.
    fn noticing_the_run(&mut self, files: &[ProductFile]) -> GateResult<R, Vec<SourceLine>> {
        let mut lines = Vec::new();
        for (line, marker) in files.iter().flat_map(run_markers::find).take(MAX_SEARCHES) {
            lines.extend((!self.is_outside_tests(marker, is_product)?).then_some(line));
        }
        Ok(lines)
    }

    fn reading_tests(&mut self, files: &[ProductFile]) -> GateResult<R, Vec<SourceLine>> {
        let suspects: Vec<_> =
            files.iter().flat_map(expected_files::suspects).take(MAX_SEARCHES).collect();
        let base =
            if suspects.is_empty() { Vec::new() } else { self.runner.paths(&self.change.base)? };
        let found =
            suspects.into_iter().filter(|(_, path)| expected_files::leads_into_tests(path, &base));
        Ok(found.map(|(line, _)| line).collect())
    }

    /// Whether the task has the value, or a wanted file of the base other than its tests.
    fn is_outside_tests(
        &mut self,
        value: &str,
        is_wanted: fn(&RepoPath) -> bool,
    ) -> GateResult<R, bool> {
        if mentions(&self.requirements.task, value) {
            return Ok(true);
        }
        let mut paths = self.runner.files_with(&self.change.base, &[value], &[])?;
        paths.retain(|path| is_wanted(path) && !is_vendored_or_generated(path, ""));
        paths.retain(|path| {
            !is_for_tests(path) && !is_test_path(path) || path.as_str().ends_with(".md")
        });
        Ok(self.on_base(paths)?.iter().any(|(path, text)| mentions(sides(path, text).0, value)))
    }

    fn on_base(&mut self, paths: Vec<RepoPath>) -> GateResult<R, Vec<(RepoPath, String)>> {
        let mut texts = Vec::new();
        for path in paths.into_iter().take(MAX_FILES) {
            texts.extend(self.runner.text(&self.change.base, &path)?.map(|text| (path, text)));
        }
        Ok(texts)
    }
}

/// A file's text that is not tests, and its tests. Rust keeps them at the end of the file.
fn sides<'a>(path: &RepoPath, text: &'a str) -> (&'a str, &'a str) {
    match is_for_tests(path) && !path.as_str().ends_with(".md") {
        true => ("", text),
        false => {
            text.split_at(text.find("#[cfg(test)]").or(text.find("#[test]")).unwrap_or(text.len()))
        }
    }
}
