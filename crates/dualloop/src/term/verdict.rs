//! The report of `verify`, for a terminal. Findings look like a compiler's.

use dualloop_core::base::check::Verdict;
use dualloop_core::base::finding::{Finding, SourceLine};
use dualloop_core::text::one_line;
use dualloop_core::view::verdict::{PlacedFinding, VerifyReport, describe};

use super::{Styled, Tone};

const MAX_LISTED_TESTS: usize = 10;

pub fn verdict(report: &VerifyReport) -> Styled {
    let (word, rest) = report.headline();
    let mut text = Styled::new(if report.ok { Tone::Good } else { Tone::Bad }, word);
    text.add(Tone::Strong, &format!(": {rest}")).plain("\n");
    report.findings.iter().for_each(|it| finding(text.plain("\n"), it));

    let checks = report.checks.iter().map(|check| {
        let tone = match check.verdict {
            Verdict::Passed => Tone::Good,
            Verdict::Flaky | Verdict::AlreadyFailing => Tone::Attention,
            Verdict::Broken | Verdict::Failed => Tone::Bad,
        };
        labelled(tone, describe(check.verdict), &check.command)
    });
    section(&mut text, "Checks", checks);
    let tests = report.test_lists().flat_map(|(kind, tests)| {
        let more = tests.get(MAX_LISTED_TESTS..).filter(|it| !it.is_empty());
        let more = more.map(|more| labelled(Tone::Name, kind, &format!("{} more", more.len())));
        tests
            .iter()
            .take(MAX_LISTED_TESTS)
            .map(move |it| labelled(Tone::Name, kind, it))
            .chain(more)
    });
    section(&mut text, "Tests", tests);
    for (heading, lines) in [("Notes", &report.notes), ("Not verified", &report.unverified)] {
        section(
            &mut text,
            heading,
            lines.iter().map(|it| Styled::new(Tone::Plain, &one_line(it, 1000))),
        );
    }
    text
}

fn finding(text: &mut Styled, placed: &PlacedFinding) {
    let Finding { severity, gate, message, lines, .. } = &placed.finding;
    text.add(Tone::of_severity(*severity), &format!("{severity}[{gate}]"));
    text.add(Tone::Strong, &format!(": {}", one_line(message, 2000))).plain("\n");
    let width = lines.iter().map(|it| it.line.to_string().len()).max().unwrap_or(1);
    let is_diff = lines.iter().any(|it| it.is_old);
    for in_file in lines.chunk_by(|a, b| a.file == b.file) {
        let first = in_file.iter().find(|it| !it.is_old).unwrap_or(&in_file[0]);
        text.add(Tone::Name, &format!("{:width$}--> ", ""))
            .plain(&one_line(&first.place(), 500))
            .plain("\n");
        for SourceLine { line, text: source, is_old, .. } in in_file {
            let (sign, tone) = match (is_old, is_diff) {
                (true, _) => ('-', Tone::Bad),
                (false, true) => ('+', Tone::Good),
                (false, false) => ('|', Tone::Plain),
            };
            text.add(Tone::Name, &format!("{line:width$} {sign} "))
                .add(tone, &one_line(source, 200))
                .plain("\n");
        }
    }
    for line in placed.output().unwrap_or_default().lines() {
        text.add(Tone::Name, &format!("{:width$} |", ""))
            .plain(format!(" {line}").trim_end())
            .plain("\n");
    }
    if let Some(help) = &placed.help {
        text.add(Tone::Name, &format!("{:width$} = ", ""))
            .add(Tone::Strong, "help: ")
            .plain(help)
            .plain("\n");
    }
}

fn labelled(tone: Tone, label: &str, words: &str) -> Styled {
    let mut line = Styled::new(tone, label);
    line.plain(&format!(": {}", one_line(words, 200)));
    line
}

fn section(text: &mut Styled, heading: &str, lines: impl Iterator<Item = Styled>) {
    for (index, line) in lines.enumerate() {
        if index == 0 {
            text.plain("\n").add(Tone::Strong, heading).plain("\n");
        }
        text.plain("  ").append(&line).plain("\n");
    }
}
