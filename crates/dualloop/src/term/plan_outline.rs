//! Renders a plan's outline: its waves, and each packet's files, checks and allowances.

use std::collections::BTreeMap;

use dualloop_core::base::id::PacketId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_core::plan::Plan;
use dualloop_core::plan::ownership::Ownership;
use dualloop_core::text::{count, list_some, one_line, printable};

use super::{Styled, Tone};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// For a plan that the user wrote.
    Brief,
    /// For a plan that a model wrote. The user consents to its commands, so nothing is truncated.
    Full,
}

/// The files that packets have taken beyond their own.
pub type Took = BTreeMap<PacketId, Vec<RepoPath>>;

pub fn plan_outline(plan: &Plan, shared: &Scope, took: &Took, detail: Detail) -> Styled {
    let ownership = Ownership::new(&plan.packets.iter().collect::<Vec<_>>(), shared);
    let waves = ownership.waves();
    let mut text = Styled::default();
    for (wave, number) in waves.iter().zip(1..) {
        text.add(Tone::Strong, &format!("Wave {number}\n"));
        for &position in wave {
            let packet = &plan.packets[position];
            text.add(Tone::Name, &format!("  {}", packet.id));
            text.plain(&format!("  {}\n", one_line(packet.title(), 80)));
            let took = took.get(&packet.id).filter(|paths| !paths.is_empty());
            let took = took.map(|paths| ("took", Tone::Plain, list_some(paths, 20)));
            for (label, tone, value) in
                facts(plan, &ownership, position, detail).into_iter().chain(took)
            {
                text.add(Tone::Faint, &format!("    {label}: ")).add(tone, &value).plain("\n");
            }
        }
    }
    let (packets, waves) = (count(plan.packets.len(), "packet"), count(waves.len(), "wave"));
    text.plain(&format!("\nThe plan is valid: {packets} in {waves}.\n"));
    text
}

type Fact = (&'static str, Tone, String);

fn facts(plan: &Plan, ownership: &Ownership, position: usize, detail: Detail) -> Vec<Fact> {
    let packet = &plan.packets[position];
    let most = if detail == Detail::Full { usize::MAX } else { 8 };
    let sharing = ownership.waits_for(position).into_iter().map(|other| &plan.packets[other].id);
    let mut facts = vec![
        (
            if packet.is_open() { "starts with" } else { "owns" },
            Tone::Plain,
            list_some(packet.files.patterns(), most),
        ),
        ("after", Tone::Plain, list_some(&packet.after, most)),
        ("shares files with", Tone::Plain, list_some(sharing, most)),
    ];
    match detail {
        Detail::Brief => {
            let checks = packet.checks.iter().map(|check| one_line(check, 80));
            facts.push(("checks", Tone::Plain, list_some(checks, 4)));
        }
        Detail::Full => {
            let hidden = packet.hidden_checks.iter().filter_map(|n| plan.hidden_checks.get(n));
            facts.extend(packet.checks.iter().map(|check| ("check", Tone::Plain, escaped(check))));
            facts.extend(hidden.map(|check| ("hidden check", Tone::Plain, escaped(check))));
            facts.extend(
                packet.criteria.iter().map(|text| ("criterion", Tone::Plain, escaped(text))),
            );
        }
    }
    facts.push(("agent", Tone::Plain, list_some(&packet.agent, most)));
    facts.push(("allows", Tone::Attention, list_some(&packet.allow, most)));
    facts.retain(|(.., value)| !value.is_empty());
    facts
}

/// Escapes the characters that a terminal would hide but a shell would still read.
fn escaped(text: &str) -> String {
    let escape = |c: char| match printable(&c.to_string()) {
        _ if c == '\n' => "\n      | ".to_owned(),
        shown if shown.is_empty() => c.escape_default().to_string(),
        shown => shown,
    };
    text.trim_end_matches('\n').chars().map(escape).collect()
}
