//! The report as Markdown, for a pull request's comment or a job's summary.

use super::{PlacedFinding, VerifyReport, describe};
use crate::base::finding::{Finding, SourceLine};
use crate::text::{fenced, list_some, plain_line, quoted};

const MAX_NAMED_TESTS: usize = 20;

impl VerifyReport {
    pub fn markdown(&self) -> String {
        let (verdict, rest) = self.headline();
        let mut parts = vec![format!("## dualloop verify: {verdict}"), format!("{rest}.")];
        parts.extend(self.findings.iter().flat_map(PlacedFinding::markdown));
        let checks = self
            .checks
            .iter()
            .map(|it| format!("{}: {}", quoted(&it.command), describe(it.verdict)));
        let tests = self.test_lists().map(|(kind, tests)| {
            format!("{kind}: {}", list_some(tests.iter().map(|it| quoted(it)), MAX_NAMED_TESTS))
        });
        let plain = |lines: &[String]| lines.iter().map(|it| plain_line(it)).collect();
        let sections: [(_, Vec<_>); 4] = [
            ("Checks", checks.collect()),
            ("Tests", tests.collect()),
            ("Notes", plain(&self.notes)),
            ("Not verified", plain(&self.unverified)),
        ];
        for (heading, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            parts.push(format!("### {heading}\n\n- {}", items.join("\n- ")));
        }
        parts.join("\n\n") + "\n"
    }
}

impl PlacedFinding {
    /// Its heading and paragraphs.
    pub fn markdown(&self) -> Vec<String> {
        let Finding { severity, gate, message, lines, .. } = &self.finding;
        let mut parts = vec![format!("### {severity} ({gate})"), plain_line(message)];
        parts.extend((!lines.is_empty()).then(|| fenced(&SourceLine::quote(lines))));
        parts.extend(self.output().map(fenced));
        parts.extend(self.help.clone());
        parts
    }
}
