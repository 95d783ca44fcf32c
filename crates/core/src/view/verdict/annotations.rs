//! The report as GitHub Actions' workflow commands, which annotate a pull request.

use super::{PlacedFinding, VerifyReport};
use crate::text::printable;

impl VerifyReport {
    /// Every line is a command, so no text of the change's author can begin one.
    pub fn annotations(&self) -> String {
        let (verdict, rest) = self.headline();
        let mut summary = vec![format!("{verdict}: {rest}.")];
        summary.extend(self.unverified.iter().map(|it| format!("Not verified: {it}")));
        let summary = format!("::notice title=dualloop::{}\n", data(&summary.join("\n")));
        self.findings.iter().map(annotation).chain([summary]).collect()
    }
}

fn annotation(placed: &PlacedFinding) -> String {
    let PlacedFinding { finding, file, line, .. } = placed;
    let level = if finding.rejects() { "error" } else { "notice" };
    let title = property(&format!("dualloop: {} ({})", finding.severity, finding.gate));
    let file = file.as_ref().map(|file| format!(",file={}", property(file))).unwrap_or_default();
    let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
    format!("::{level} title={title}{file}{line}::{}\n", data(&placed.in_full()))
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
