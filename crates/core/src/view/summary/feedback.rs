//! The summary's survey: five fixed questions about a run, answered from its journal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::remarks;
use crate::base::finding::Gate;
use crate::learning::friction::Escalation;
use crate::run::event::{Ending, Halt, Outcome};
use crate::run::state::State;
use crate::text::{count, list_some, one_line, plain_line};

const LISTED: usize = 20;

pub(super) fn survey(state: &State, escalations: &[Escalation]) -> String {
    let (corrections, questions) = (corrections(state), questions(state));
    let friction = remarks(state, |report| &report.friction);
    let change = if let Some(Escalation { id, .. }) = escalations.first() {
        format!("Run `dualloop improve`, since {id} keeps coming back.")
    } else if let Some((gate, _)) = corrections.first() {
        format!("The {gate} gate sent back the most. {}", gate.advice())
    } else if !questions.is_empty() {
        "Answer in the plan, beforehand, what the workers had to ask.".into()
    } else if !friction.is_empty() {
        "Explain in the guidance what slowed the workers down.".into()
    } else {
        "None that this run points to.".into()
    };
    let corrections = corrections.iter().map(|(gate, times)| format!("{gate} {times}"));
    let mut unclear = [questions, friction].concat();
    if unclear.len() > LISTED {
        let more = unclear.drain(LISTED..).count();
        unclear.push(format!("and {more} more"));
    }
    let unclear: String =
        unclear.iter().map(|line| format!("\n  - {}", plain_line(line))).collect();
    format!(
        "## Survey\n\n- Was it finished? {}\n- Did a person step in? {}\n\
         - Corrections by gate: {}.\n- What was unclear?{}\n- The one change to try: {change}",
        finished(state),
        interventions(state),
        or(list_some(corrections, LISTED), "none"),
        or(unclear, " Nothing was reported."),
    )
}

fn or(text: String, otherwise: &str) -> String {
    if text.is_empty() { otherwise.into() } else { text }
}

fn finished(state: &State) -> &'static str {
    match state.outcome() {
        Outcome::Done if state.branch.landed.is_empty() => "Yes.",
        Outcome::Done => "Yes, but it is not merged.",
        Outcome::Failed => "No: it failed.",
        Outcome::Limited => "No: it reached a limit.",
        Outcome::NotSetUp => "No: the project could not be set up.",
        Outcome::Waiting => "No: it waits for a person.",
        Outcome::Stopped => "No: it was stopped.",
    }
}

fn interventions(state: &State) -> String {
    let packets = || state.worklist.planned();
    let answers = packets().flat_map(|p| &p.answers).filter(|answer| !answer.by_planner).count();
    // A task is resumed, and its packets retried, by its schedule and not by a person.
    let by_hand = |times| if !state.rules.is_scheduled { times } else { 0 };
    let acts = [
        (answers, "answer"),
        (by_hand(packets().filter(|progress| progress.was_retried()).count()), "retried packet"),
        (by_hand(state.session.number.saturating_sub(1) as usize), "restart"),
        (usize::from(state.session.halt == Some(Halt::Stop)), "stop"),
    ];
    let acts = acts.into_iter().filter(|(times, _)| *times > 0);
    match list_some(acts.map(|(times, act)| count(times, act)), LISTED) {
        acts if acts.is_empty() => "No.".into(),
        acts => format!("Yes: {acts}."),
    }
}

/// The attempts that each gate sent back, most first.
fn corrections(state: &State) -> Vec<(Gate, usize)> {
    let mut tally = BTreeMap::new();
    for attempt in state.worklist.planned().flat_map(|progress| &progress.attempts) {
        let objections = attempt.findings.iter().filter(|finding| finding.rejects());
        for gate in objections.map(|finding| finding.gate).collect::<BTreeSet<_>>() {
            *tally.entry(gate).or_default() += 1;
        }
    }
    let mut tally: Vec<_> = tally.into_iter().collect();
    tally.sort_by_key(|(_, times)| Reverse(*times));
    tally
}

fn questions(state: &State) -> Vec<String> {
    let mut lines = Vec::new();
    for progress in state.worklist.planned() {
        for attempt in &progress.attempts {
            if let Some(Ending::Blocked { question }) = attempt.ending() {
                lines.push(format!("{} asked: {}", progress.packet.id, one_line(question, 500)));
            }
        }
    }
    lines
}
