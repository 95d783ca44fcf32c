//! All that a run knows of one packet: what was asked, and what came of each call.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::PacketView;
use super::chart::Timing;
use super::evidence::Fact;
use crate::base::agent::Usage;
use crate::base::check::{CheckRecord, Verdict};
use crate::base::finding::Finding;
use crate::base::id::{PacketId, PacketNumber};
use crate::base::money::{Priced, priced};
use crate::plan::Packet;
use crate::run::state::{Attempt, PacketProgress, State};
use crate::text::count;

#[derive(Debug, Serialize, JsonSchema)]
pub struct PacketHistory<'a> {
    view: PacketView,
    packet: &'a Packet,
    /// How many of the calls are attempts, in words.
    effort: String,
    /// For a query to the planner or the council, the packet that it is about.
    subject: Option<&'a PacketId>,
    answers: Vec<Exchange<'a>>,
    advice: Vec<Opinion<'a>>,
    calls: Vec<Call<'a>>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Exchange<'a> {
    question: &'a str,
    text: &'a str,
    by_planner: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Opinion<'a> {
    agent: String,
    text: &'a str,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Call<'a> {
    #[serde(flatten)]
    timing: Timing,
    /// Whether the call was made for an earlier version of the packet.
    is_earlier: bool,
    agent: String,
    account: String,
    summary: Option<&'a str>,
    #[serde(serialize_with = "priced")]
    #[schemars(with = "Priced")]
    usage: Usage,
    findings: &'a [Finding],
    checks: Vec<CheckOutcome<'a>>,
    notes: Vec<Fact>,
}

/// A check's deciding verdict.
#[derive(Debug, Serialize, JsonSchema)]
struct CheckOutcome<'a> {
    command: &'a str,
    verdict: Verdict,
    /// Whether it did not fail until it ran in a clean checkout. The output that was kept for it is
    /// then that of a run that passed.
    only_when_clean: bool,
}

/// Returns each version of the packet, oldest first. A new one begins when the planner rewrites it
/// or the user changes its task.
pub fn versions<'a>(
    state: &'a State,
    latest: &'a PacketProgress,
) -> impl Iterator<Item = &'a PacketProgress> {
    let is_earlier = |other: &&PacketProgress| {
        other.is_superseded()
            && other.number != latest.number
            && other.packet.id == latest.packet.id
    };
    state.worklist.planned().filter(is_earlier).chain([latest])
}

impl<'a> PacketHistory<'a> {
    pub fn new(state: &'a State, progress: &'a PacketProgress, now: Timestamp) -> Self {
        let answers = progress.answers.iter().map(|answer| Exchange {
            question: &answer.question,
            text: &answer.text,
            by_planner: answer.by_planner,
        });
        let advice = versions(state, progress).flat_map(|version| version.advice.iter().flatten());
        let advice = advice.map(|it| Opinion { agent: it.agent.to_string(), text: &it.text });
        let calls = versions(state, progress).flat_map(|version| {
            version
                .calls()
                .map(|call| Call::new(version.number, call, version.number != progress.number))
        });
        let attempts = versions(state, progress).map(|version| version.attempts.len()).sum();
        Self {
            view: PacketView::new(state, progress, now),
            effort: count(attempts, "attempt"),
            packet: &progress.packet,
            subject: progress.case().map(|case| &state.worklist[case.subject].packet.id),
            answers: answers.collect(),
            advice: advice.collect(),
            calls: calls.collect(),
        }
    }
}

impl<'a> Call<'a> {
    fn new(number: PacketNumber, call: &'a Attempt, is_earlier: bool) -> Self {
        let worker_result = call.worker_result.as_ref();
        let verdict =
            worker_result.and_then(|worker_result| worker_result.report.findings.as_deref());
        Self {
            timing: Timing::of(number, call),
            is_earlier,
            agent: call.dispatch.agent.to_string(),
            account: call.describe(),
            summary: call.summary(),
            usage: worker_result.map(|worker_result| worker_result.usage).unwrap_or_default(),
            findings: verdict.filter(|_| call.review.is_some()).unwrap_or(&call.findings),
            checks: outcomes(call),
            notes: call.notes.iter().map(|note| Fact::new(note.to_string())).collect(),
        }
    }
}

fn outcomes(call: &Attempt) -> Vec<CheckOutcome<'_>> {
    let recorded = call.checks.iter().map(|CheckRecord { command, verdict }| CheckOutcome {
        command,
        verdict: *verdict,
        only_when_clean: false,
    });
    let mut outcomes: Vec<_> = recorded.collect();
    for command in &call.failed_when_clean {
        if !outcomes.iter().any(|it| it.command == command && it.verdict == Verdict::Failed) {
            outcomes.retain(|it| it.command != command);
            outcomes.insert(
                0,
                CheckOutcome { command, verdict: Verdict::Failed, only_when_clean: true },
            );
        }
    }
    outcomes
}
