//! Validates a planner's answer about a stuck packet.
//!
//! A planner can add to a packet and split it. It can never remove what the user wrote, or grant
//! what only the user can.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::event::ReplanOutcome;
use super::proposal::{additions, fault};
use super::state::{PacketProgress, Phase, State};
use crate::base::finding::Finding;
use crate::base::id::PacketNumber;
use crate::commit::task_digest;
use crate::commit::{LAST_PART, ONE_PART, RESTATES};
use crate::plan::Packet;
use crate::result::{Needs, WorkerReport};
use crate::text::{code, count, pattern};

const MAX_REPLACEMENTS: usize = 20;

/// Returns the outcome that the planner's result asks for, or the finding that the planner has to
/// fix.
pub fn remedy(
    state: &State,
    subject: PacketNumber,
    report: &WorkerReport,
) -> Result<ReplanOutcome, Finding> {
    let stuck = &state.worklist[subject];
    let text = report.summary.clone().unwrap_or_default();
    let has_packets = report.packets.as_ref().is_some_and(|list| *list != serde_json::json!([]));
    static BROKEN_JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r#""packets"\s*:\s*\[\s*\{"#));
    let packets = match has_packets || BROKEN_JSON.is_match(&text) {
        true => additions(report, |id| state.worklist.find(id).is_some())?,
        false if text.is_empty() && report.needs.is_empty() => {
            return Err(fault("It gave no answer, no `files` and no `packets`."));
        }
        false => Vec::new(),
    };
    let mut needs = report.needs.clone();
    for packet in &packets {
        needs.files.extend_from_slice(packet.files.patterns());
        needs.allow.extend(&packet.allow);
    }
    let needs = missing_needs(&stuck.packet, needs);
    if !needs.allow.is_empty() || needs.files.iter().any(|it| state.protected().overlaps(it)) {
        let question = format!("The planner asks for what only you can grant. {text}");
        return Ok(ReplanOutcome::Refer { question: question.trim_end().to_owned(), needs });
    }
    if packets.is_empty() {
        return Ok(ReplanOutcome::Answer { text, files: needs.files });
    }
    validate_replacements(state, stuck, &packets)?;
    Ok(ReplanOutcome::Replace { packets: inherit_requirements(&stuck.packet, packets)? })
}

/// Returns the needs that the packet has not been granted already.
fn missing_needs(packet: &Packet, Needs { mut files, allow }: Needs) -> Needs {
    let mut seen = BTreeSet::new();
    files.retain(|file| !packet.files.covers(file) && seen.insert(file.as_str().to_owned()));
    let allow: BTreeSet<_> =
        allow.into_iter().filter(|what| !packet.allow.contains(what)).collect();
    Needs { files, allow: allow.into_iter().collect() }
}

/// Checks the replacements' number, ids and `after` against the run's other packets.
fn validate_replacements(
    state: &State,
    stuck: &PacketProgress,
    packets: &[Packet],
) -> Result<(), Finding> {
    if packets.len() > MAX_REPLACEMENTS {
        let proposed = count(packets.len(), "packet");
        return Err(fault(format!("It proposed {proposed}, and the most is {MAX_REPLACEMENTS}.")));
    }
    let is_new = |id| packets.iter().any(|packet| packet.id == id);
    for packet in packets {
        let id = code(packet.id.as_str());
        if packet.id != stuck.packet.id && state.worklist.find(packet.id.as_str()).is_some() {
            return Err(fault(format!("Another packet of this run is called {id}. Use a new id.")));
        }
        let others = packet.after.iter().filter(|&other| !is_new(other.clone()));
        for other in others.filter_map(|other| state.worklist.find(other.as_str())) {
            let is_behind = other.packet.sweep && !stuck.packet.sweep
                || state.worklist.builds_on(other.number, stuck.number);
            let is_gone = other.phase.is_given_up() || other.phase == Phase::Replaced;
            if !other.phase.is_landed() && (is_behind || is_gone) {
                let other = code(other.packet.id.as_str());
                return Err(fault(format!(
                    "{id} cannot come after {other}, which will not land first."
                )));
            }
        }
    }
    Ok(())
}

/// Passes the original's requirements on to its replacements. The one that lands last must meet all
/// of them.
fn inherit_requirements(
    original: &Packet,
    mut packets: Vec<Packet>,
) -> Result<Vec<Packet>, Finding> {
    let parts = packets.len();
    if original.prove && parts > 1 {
        return Err(fault(
            "It has `prove`, so its fix and its tests land together. Do not split it.",
        ));
    }
    let is_awaited = |packet: &Packet| packets.iter().any(|other| other.after.contains(&packet.id));
    // A packet that no other comes after always exists, since `after` has no cycle.
    let last = packets.iter().rposition(|packet| !is_awaited(packet)).unwrap_or(parts - 1);
    let mut last_part = packets.remove(last);
    extend(&mut last_part.after, packets.iter().map(|packet| &packet.id));
    last_part.files.widen(original.files.patterns().iter().cloned());
    if original.prove {
        // The planner's checks are dropped: any that fails on the old code would count as the
        // proof.
        (last_part.prove, last_part.checks) = (true, Vec::new());
    }
    extend(&mut last_part.checks, &original.checks);
    extend(&mut last_part.criteria, &original.criteria);
    last_part.hidden_checks.clone_from(&original.hidden_checks);
    last_part.replaces.clone_from(&original.replaces);
    last_part.replaces.push(format!("{}:{}", original.id, task_digest(original)));
    packets.push(last_part);

    for (packet, part) in packets.iter_mut().zip(1..) {
        let preface = match parts {
            1 => RESTATES,
            _ if part < parts => ONE_PART,
            _ => LAST_PART,
        };
        packet.task = format!("{}\n\n{preface}\n\n{}", packet.task.trim_end(), original.task);
        (packet.sweep, packet.agent) = (original.sweep, original.agent.clone());
        packet.open = original.open;
        packet.on.clone_from(&original.on);
        extend(&mut packet.evidence, &original.evidence);
        packet.allow.clone_from(&original.allow);
    }
    Ok(packets)
}

fn extend<'a, T: Clone + PartialEq + 'a>(list: &mut Vec<T>, more: impl IntoIterator<Item = &'a T>) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
