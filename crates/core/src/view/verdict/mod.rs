//! The report of `verify`, and the formats in which other programs read it.

mod annotations;
mod markdown;
mod sarif;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::check::{CheckRecord, GateNote, TestChanges, Verdict};
use crate::base::finding::{Finding, Gate, SourceLine};
use crate::base::id::ObjectId;
use crate::text::count;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerifyReport {
    /// Whether no finding is CRITICAL or MODERATE.
    pub ok: bool,
    #[schemars(with = "String")]
    pub base: ObjectId,
    /// The commit that was verified. For uncommitted work it is on no branch.
    #[schemars(with = "String")]
    pub commit: ObjectId,
    /// How many files differ.
    pub files: usize,
    /// The worst come first.
    pub findings: Vec<PlacedFinding>,
    pub checks: Vec<CheckRecord>,
    pub tests: TestChanges,
    /// What else was seen, such as how many tests are new.
    pub notes: Vec<String>,
    /// What was not looked at, and why.
    pub unverified: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PlacedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// The first file that it is about.
    pub file: Option<String>,
    /// The line there, counted from 1. It is null if the change removed the line.
    pub line: Option<usize>,
    /// The way out.
    pub help: Option<String>,
}

impl VerifyReport {
    /// `changed` holds the paths that the change touches.
    pub fn new(
        (base, commit): (ObjectId, ObjectId),
        changed: &[String],
        mut findings: Vec<Finding>,
    ) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        Self {
            ok: !findings.iter().any(Finding::rejects),
            base,
            commit,
            files: changed.len(),
            findings: findings.into_iter().map(|it| PlacedFinding::new(it, changed)).collect(),
            checks: Vec::new(),
            tests: TestChanges::default(),
            notes: Vec::new(),
            unverified: Vec::new(),
        }
    }

    pub fn add_note(&mut self, note: &GateNote) {
        let text = note.to_string().replace("**", "");
        match text.strip_prefix("Not verified: ") {
            Some(rest) => self.unverified.push(rest.to_owned()),
            None => self.notes.push(format!("{}.", text.trim_end_matches('.'))),
        }
    }

    /// The findings that refuse the change.
    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().map(|it| &it.finding).filter(|it| it.rejects())
    }

    /// The verdict as one word, and the rest of its line.
    pub fn headline(&self) -> (&'static str, String) {
        let size = format!("{} changed since {}", count(self.files, "file"), self.base.short());
        match self.objections().count() {
            0 if self.checks.is_empty() => ("passed", format!("{size}; no check was run")),
            0 => ("passed", size),
            found => ("refused", format!("{}; {size}", count(found, "finding"))),
        }
    }

    /// Each kind of change to the tests that there is, with the tests.
    pub fn test_lists(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let TestChanges { added, changed, removed, newly_passing } = &self.tests;
        let lists = [
            ("added", added),
            ("changed", changed),
            ("removed", removed),
            ("newly passing", newly_passing),
        ];
        lists.into_iter().filter(|(_, it)| !it.is_empty()).map(|(kind, it)| (kind, &it[..]))
    }
}

impl PlacedFinding {
    fn new(finding: Finding, changed: &[String]) -> Self {
        let current = finding.lines.iter().find(|it| !it.is_old);
        let file = current.or(finding.lines.first()).map(|it| &it.file);
        let file = file.or_else(|| finding.subjects.iter().find(|it| changed.contains(it)));
        let help = finding.rejects().then(|| way_out(&finding));
        Self { file: file.cloned(), line: current.map(|it| it.line), help, finding }
    }

    /// The command output that it rests on, without the source lines that it has anyway.
    pub fn output(&self) -> Option<&str> {
        let evidence = self.finding.evidence.as_deref()?;
        let quoted = SourceLine::quote(&self.finding.lines);
        Some(evidence.strip_prefix(&quoted).unwrap_or(evidence).trim()).filter(|it| !it.is_empty())
    }

    /// The message, the evidence and the way out, as plain text.
    fn in_full(&self) -> String {
        let lines = SourceLine::quote(&self.finding.lines);
        let parts =
            [Some(&*self.finding.message), Some(&lines), self.output(), self.help.as_deref()];
        let parts = parts.into_iter().flatten().map(str::trim_end).filter(|it| !it.is_empty());
        parts.collect::<Vec<_>>().join("\n\n")
    }
}

/// What to do about a finding of that gate.
pub fn remedy(gate: Gate) -> &'static str {
    match gate {
        Gate::Tests => "Make the code pass the tests as they were.",
        Gate::Stubs => "Finish the work, and remove the placeholder.",
        Gate::SpecialCases => "Solve the general case.",
        Gate::Suppressions => "Fix what the tool complains of.",
        Gate::Secrets => "Take it out of the file, and out of any commit that holds it.",
        Gate::Scope => "Take those files out of the change.",
        Gate::Checks => "Make it pass in a fresh clone, which has no ignored files.",
        Gate::Rules | Gate::Style | Gate::Hooks => "Fix what it objects to.",
        Gate::Worker | Gate::Git | Gate::Review | Gate::Integration => "Fix the change.",
    }
}

fn way_out(finding: &Finding) -> String {
    let allow = finding.allowance.map(|it| format!(" If it is meant, pass `--allow {it}`."));
    format!("{}{}", remedy(finding.gate), allow.unwrap_or_default())
}

pub fn describe(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Flaky => "passed on a second try",
        Verdict::AlreadyFailing => "fails only as on the base",
        Verdict::Broken => "gives no verdict",
        Verdict::Failed => "failed",
    }
}
