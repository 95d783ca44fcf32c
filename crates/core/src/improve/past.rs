//! The packets of earlier runs: what went wrong with them, and which of them to replay.

use std::collections::BTreeMap;

use crate::base::id::ObjectId;
use crate::learning::friction::{Escalation, Friction, friction_of};
use crate::plan::Packet;
use crate::run::event::Ending;
use crate::run::state::{Attempt, State};
use crate::text::{count, fenced, one_line, shorten};

const MAX_SHOWN: usize = 20;
const MAX_EVIDENCE: usize = 800;

/// A packet of an earlier run, with the problems that it met.
#[derive(Clone, Debug)]
pub struct PastPacket {
    /// The packet as the plan had it, without `after` and `replaces`, so that it can run alone.
    pub packet: Packet,
    /// The commit on which its first attempt began.
    pub base: ObjectId,
    /// Each finding or question that held it up, with any evidence.
    setbacks: Vec<(String, Option<String>)>,
    friction: Vec<Friction>,
}

impl PastPacket {
    /// Returns the run's packets that were judged or asked a question, in reverse plan order.
    pub fn all_in(state: &State) -> Vec<Self> {
        if !state.rules.has_plan {
            return Vec::new();
        }
        let past = |packet: &Packet| {
            let progress = state.worklist.find(packet.id.as_str())?;
            let attempts = &progress.attempts;
            let setbacks: Vec<_> = attempts.iter().flat_map(setbacks).collect();
            let base = attempts.first()?.dispatch.base.clone();
            (!setbacks.is_empty() || attempts.iter().any(Attempt::has_passed)).then(|| Self {
                packet: Packet { after: Vec::new(), replaces: Vec::new(), ..packet.clone() },
                base,
                setbacks,
                friction: friction_of(progress),
            })
        };
        state.plan.packets.iter().rev().filter_map(past).collect()
    }

    pub fn was_corrected(&self) -> bool {
        !self.setbacks.is_empty()
    }

    pub fn met_friction(&self) -> bool {
        self.was_corrected() || !self.friction.is_empty()
    }
}

fn setbacks(attempt: &Attempt) -> Vec<(String, Option<String>)> {
    if let Some(Ending::Blocked { question }) = attempt.ending() {
        return vec![(format!("Its worker asked: {question}"), None)];
    }
    let found = attempt.findings.iter().filter(|finding| finding.rejects() && attempt.counts());
    found.map(|f| (format!("Gate `{}`: {}", f.gate, f.message), f.evidence.clone())).collect()
}

/// Picks up to `size` packets to replay, alternating between those that met friction and those that
/// did not, so that harm shows even in a small sample. Packets that met escalated friction come
/// first in their group.
pub fn sample<'a>(
    newest_first: &'a [PastPacket],
    escalated: &[Escalation],
    size: usize,
) -> Vec<&'a PastPacket> {
    let is_escalated = |met: &Friction| escalated.iter().any(|known| known.id == met.id);
    let mut all: Vec<_> = newest_first.iter().collect();
    all.sort_by_key(|past| !past.friction.iter().any(is_escalated));
    let of_kind = |met| all.iter().copied().filter(move |p| p.met_friction() == met).enumerate();
    let mut ranked: Vec<_> = of_kind(true).chain(of_kind(false)).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, past)| past).take(size).collect()
}

/// Renders the escalated friction and the most common setbacks as Markdown, for the planner.
pub fn trouble(escalated: &[Escalation], newest_first: &[PastPacket]) -> String {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (age, past) in newest_first.iter().enumerate() {
        for (cause, evidence) in &past.setbacks {
            by_cause.entry(one_line(cause, 400)).or_default().push((age, past, evidence));
        }
    }
    let mut causes: Vec<_> = by_cause.into_iter().collect();
    causes.sort_by_key(|(_, cases)| (std::cmp::Reverse(cases.len()), cases[0].0));
    let findings = causes.iter().take(MAX_SHOWN).map(|(cause, cases)| {
        let (_, past, evidence) = cases[0];
        let (times, title) = (count(cases.len(), "time"), one_line(past.packet.title(), 100));
        let evidence =
            evidence.iter().map(|e| format!("\n\n{}", fenced(&shorten(e, MAX_EVIDENCE))));
        format!("{cause} ({times}, last in \"{title}\"){}", evidence.collect::<String>())
    });
    let friction = escalated.iter().take(MAX_SHOWN).map(|escalation| format!("- {escalation}"));
    let sections = [
        ("Friction that keeps coming back", friction.collect::<Vec<_>>().join("\n")),
        ("What held past packets up", findings.collect::<Vec<_>>().join("\n\n")),
    ];
    let filled = sections.iter().filter(|(_, text)| !text.is_empty());
    filled.map(|(heading, text)| format!("## {heading}\n\n{text}")).collect::<Vec<_>>().join("\n\n")
}
