//! The evidence on which a packet has landed.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::check::{CheckRecord, Verdict};
use crate::run::state::PacketProgress;
use crate::text::{code, one_line, plain_line};

/// One sentence of evidence, for a front end that reads no Markdown but code spans.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fact {
    pub text: String,
    /// Whether it says what was not verified, or only weakly.
    pub is_caveat: bool,
}

impl Fact {
    pub(super) fn new(sentence: String) -> Self {
        match sentence.strip_prefix("**") {
            Some(rest) => Self { text: rest.replacen("**", "", 1), is_caveat: true },
            None => Self { text: sentence, is_caveat: false },
        }
    }
}

/// Escapes one of [`sentences`] for a page, but keeps the bold of a caveat.
pub(super) fn markdown(sentence: &str) -> String {
    match sentence.strip_prefix("**").and_then(|rest| rest.split_once("** ")) {
        Some((label, rest)) => format!("**{}** {}", plain_line(label), plain_line(rest)),
        None => plain_line(sentence),
    }
}

/// What was and was not verified of landed work, as sentences. A caveat begins in bold.
pub(super) fn sentences(progress: &PacketProgress) -> Vec<String> {
    let (Some(verified), Some(attempt)) = (&progress.verified, progress.latest()) else {
        return vec!["It landed in an earlier run.".into()];
    };
    // The build has the checks of the whole batch. The attempt has only this packet's.
    let its_own =
        |check: &&CheckRecord| attempt.checks.iter().any(|own| own.command == check.command);
    let line = |check: &CheckRecord| {
        let verdict = match check.verdict {
            Verdict::Passed => "Passed",
            Verdict::Flaky => "Passed at a second try",
            Verdict::AlreadyFailing => "Failed, as it did before,",
            Verdict::Broken => "Was still to be fixed by another packet",
            Verdict::Failed => "Failed",
        };
        format!(
            "{verdict} at {}: {}",
            verified.commit().short(),
            code(&one_line(&check.command, 300))
        )
    };
    let mut lines: Vec<_> = verified.build().checks.iter().filter(its_own).map(line).collect();
    if lines.is_empty() {
        lines.push("**Not verified:** it has no checks.".into());
    }
    lines.extend(attempt.notes.iter().map(ToString::to_string));
    let packet = &progress.packet;
    match attempt.reviews.last().filter(|_| attempt.approved) {
        Some(review) => {
            let what = if packet.criteria.is_empty() { "it" } else { "its criteria" };
            lines.push(format!("{} approved {what}", review.dispatch.agent))
        }
        None if packet.criteria.is_empty() => {}
        None => lines.push("**Not verified:** nobody reviewed its criteria.".into()),
    }
    lines.extend(
        packet.allow.iter().map(|allowed| format!("**Not verified:** it was allowed `{allowed}`.")),
    );
    lines
}
