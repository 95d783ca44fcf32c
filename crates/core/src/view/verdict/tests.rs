use pulldown_cmark::{Event, Parser, Tag};

use super::*;
use crate::base::allowance::Allowance;
use crate::base::finding::Severity;

const HOSTILE: &str = "100% <img src=x> [a](https://x.test) {0} ```\n::error::forged\r\n# Heading";

fn report() -> VerifyReport {
    let id = |digit: &str| ObjectId::parse(&digit.repeat(40)).unwrap();
    let finding = Finding::new(Gate::Stubs, Severity::Moderate, HOSTILE)
        .with_evidence(HOSTILE)
        .with_lines([
            SourceLine::old("a, b:c.py", 3, "old"),
            SourceLine::new("a, b:c.py", 4, HOSTILE),
        ])
        .lifted_by(Allowance::Stubs);
    let minor = Finding::new(Gate::Tests, Severity::Minor, "Reworked.");
    let mut report = VerifyReport::new((id("a"), id("b")), &[], vec![minor, finding]);
    report.checks.push(CheckRecord { command: HOSTILE.into(), verdict: Verdict::Passed });
    report.tests.added.push(HOSTILE.into());
    report.unverified.push(HOSTILE.into());
    report
}

#[test]
fn the_authors_text_is_no_markup() {
    let markdown = report().markdown();
    let events: Vec<_> = Parser::new(&markdown).collect();
    let is_active = |event: &Event| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }))
    };
    assert!(!events.iter().any(is_active), "{markdown}");
    let headings = events.iter().filter(|it| matches!(it, Event::Start(Tag::Heading { .. })));
    assert_eq!(headings.count(), 6, "{markdown}");
}

#[test]
fn the_authors_text_is_no_workflow_command() {
    let annotations = report().annotations();
    let starts: Vec<_> = annotations.lines().filter_map(|it| it[2..].split("::").next()).collect();
    assert_eq!(
        starts,
        [
            "error title=dualloop%3A MODERATE (stubs),file=a%2C b%3Ac.py,line=4",
            "notice title=dualloop%3A MINOR (tests)",
            "notice title=dualloop"
        ]
    );
    assert!(annotations.contains("100%25 ") && !annotations.contains('\r'));
}

#[test]
fn every_sarif_result_has_a_rule_and_a_place_and_no_link() {
    let sarif = report().sarif("README.md");
    let run = &sarif["runs"][0];
    let place = |at: usize| &run["results"][at]["locations"][0]["physicalLocation"];
    assert_eq!(place(0)["artifactLocation"]["uri"], "a%2C%20b%3Ac.py");
    assert_eq!(place(0)["region"]["startLine"], 4);
    assert_eq!(place(1)["artifactLocation"]["uri"], "README.md");
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], run["results"][0]["ruleId"]);
    let text = run["results"][0]["message"]["text"].as_str().unwrap();
    assert!(text.contains(r"[a\](https://x.test) {{0}}"), "{text}");
}
