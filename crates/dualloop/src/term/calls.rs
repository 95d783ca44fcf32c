//! Renders one call of an agent: its heading, its steps, and its findings.

use dualloop_core::base::finding::Finding;
use dualloop_core::base::money::cost;
use dualloop_core::run::state::{Attempt, PacketProgress, Phase};
use dualloop_host::agent::LogStep;

use super::{Styled, Tone};

pub fn heading(call: &Attempt) -> Styled {
    let (agent, slot) = (&call.dispatch.agent, call.dispatch.slot_id());
    let kind = if call.review.is_some() { "Review of attempt" } else { "Attempt" };
    let spent = call.ended.map(|_| format!(", {}", cost(&call.usage()))).unwrap_or_default();
    let mut text = Styled::new(Tone::Strong, &format!("{kind} {}", call.number));
    text.plain(&format!(" by {agent} in {slot}{spent}\n"));
    text
}

/// Renders a log step. Every line is indented, so that an agent's text cannot be mistaken for ours.
pub fn step(step: &LogStep) -> Styled {
    let (mark, tone, words) = match step {
        LogStep::Said(words) | LogStep::Printed(words) => (' ', Tone::Plain, words),
        LogStep::Did(words) => ('>', Tone::Name, words),
        LogStep::Complained(words) => ('!', Tone::Faint, words),
    };
    let mut text = Styled::default();
    for line in words.lines() {
        text.add(tone, format!("  {mark} {line}").trim_end()).plain("\n");
    }
    text
}

pub fn outcome(call: &Attempt) -> Styled {
    let mut text = Styled::new(Tone::Faint, "  ended: ");
    text.plain(&format!("{}\n", call.describe()));
    for found in &call.findings {
        text.append(&finding(found));
    }
    text.plain("\n");
    text
}

/// The line that separates the calls for one version of a packet from those for the next.
pub fn rewrite_notice(earlier: &PacketProgress) -> Styled {
    let words = match earlier.phase {
        Phase::Replaced => "Then the planner rewrote it.\n",
        _ => "Then its task was changed in the plan.\n",
    };
    Styled::new(Tone::Attention, words)
}

pub fn finding(finding: &Finding) -> Styled {
    let mut text =
        Styled::new(Tone::of_severity(finding.severity), &format!("  {}", finding.severity));
    text.plain(&format!(" ({}) {}\n", finding.gate, finding.message));
    text
}
