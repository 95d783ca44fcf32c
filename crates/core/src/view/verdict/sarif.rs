//! The report as SARIF 2.1.0, for code scanning tools.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{PlacedFinding, VerifyReport, remedy};

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

impl VerifyReport {
    /// GitHub refuses a result with no location, so one that is about no file is put on `fallback`.
    pub fn sarif(&self, fallback: &str) -> Value {
        let gates: BTreeSet<_> = self.findings.iter().map(|it| it.finding.gate).collect();
        let rules = gates.into_iter().map(|gate| {
            let description = format!("dualloop's `{gate}` gate");
            json!({"id": gate, "shortDescription": {"text": description}, "help": {"text": remedy(gate)}})
        });
        let omissions = self
            .unverified
            .iter()
            .map(|it| json!({"level": "note", "message": message(&format!("Not verified: {it}"))}));
        let driver = json!({
            "name": "dualloop",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(rules),
        });
        let invocation = json!({"executionSuccessful": true, "toolExecutionNotifications": Vec::from_iter(omissions)});
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": driver},
                "invocations": [invocation],
                "results": Vec::from_iter(self.findings.iter().map(|it| result(it, fallback))),
            }],
        })
    }
}

fn result(placed: &PlacedFinding, fallback: &str) -> Value {
    let file = placed.file.as_deref().unwrap_or(fallback);
    json!({
        "ruleId": placed.finding.gate,
        "level": if placed.finding.rejects() { "error" } else { "note" },
        "message": message(&placed.in_full()),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(file, ESCAPED_IN_URI).to_string()},
            "region": {"startLine": placed.line.unwrap_or(1)},
        }}],
    })
}

/// In SARIF's plain text, `[text](target)` is a link and `{0}` is a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](").replace('{', "{{").replace('}', "}}")})
}
