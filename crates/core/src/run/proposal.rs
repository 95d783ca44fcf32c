//! Parses the packets that a planner proposes, and validates them like any plan's.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::event::ReplanOutcome;
use super::guidance::GuidanceChange;
use super::query::QueryPurpose;
use super::replan;
use super::state::State;
use crate::base::finding::{Finding, Gate, Severity};
use crate::base::id::PacketId;
use crate::plan::{Openness, Packet, Plan};
use crate::result::WorkerReport;
use crate::text::{code, list_some};

/// The keys that only the user may set, such as which agent is paid and which checks it may not
/// see.
const USERS_KEYS: [&str; 4] = ["agent", "hidden_checks", "issue", "open"];

type Entry = Map<String, Value>;

/// The packets in a query's answer. They have yet to be validated against the repository.
#[derive(Clone, Debug, Default)]
pub struct Proposed {
    pub packets: Vec<Packet>,
    /// The checks that come from the user, and not from the planner.
    pub trusted_checks: Vec<String>,
}

/// Validates an answer against the query's purpose, and returns any packets that it proposes.
pub fn judge(
    state: &State,
    purpose: &QueryPurpose,
    report: &WorkerReport,
) -> Result<Proposed, Finding> {
    let mut trusted_checks = state.session.policy.project_checks.clone();
    let packets = match purpose {
        QueryPurpose::Ask(_) | QueryPurpose::Diagnose(_) if report.summary.is_none() => {
            return Err(fault("It gave no answer."));
        }
        QueryPurpose::Ask(_) | QueryPurpose::Diagnose(_) => Vec::new(),
        QueryPurpose::Plan { .. } | QueryPurpose::Locate { .. } => plan(purpose, report)?.packets,
        QueryPurpose::Improve { guidance, .. } => {
            GuidanceChange::read(report, guidance).map(|_| Vec::new())?
        }
        QueryPurpose::Replan(case) => {
            let original = &state.worklist[case.subject].packet;
            trusted_checks.extend_from_slice(&original.checks);
            match replan::remedy(state, case.subject, report)? {
                ReplanOutcome::Replace { mut packets } => {
                    // The planner is not responsible for what the user cited.
                    packets
                        .iter_mut()
                        .for_each(|p| p.evidence.retain(|c| !original.evidence.contains(c)));
                    packets
                }
                ReplanOutcome::Answer { .. } | ReplanOutcome::Refer { .. } => Vec::new(),
            }
        }
    };
    Ok(Proposed { packets, trusted_checks })
}

/// Makes a finding that rejects an agent's answer.
pub fn fault(message: impl Into<String>) -> Finding {
    Finding::new(Gate::Worker, Severity::Critical, message)
}

/// Returns the plan that a planner made from a goal or a list.
pub fn plan(purpose: &QueryPurpose, report: &WorkerReport) -> Result<Plan, Finding> {
    let proposed = entries(report)?;
    let with = |open, packets: Vec<Packet>| {
        packets.into_iter().map(|packet| Packet { open, ..packet }).collect()
    };
    match purpose {
        QueryPurpose::Plan { goal } => {
            let packets = with(Openness::OnRequest, validate(proposed)?);
            Ok(Plan { goal: Some(goal.clone()), packets, ..Plan::default() })
        }
        QueryPurpose::Locate { plan, unplaced } => {
            let packets = with(Openness::Open, validate(locate(plan, unplaced, proposed)?)?);
            Ok(Plan { packets, ..plan.clone() })
        }
        QueryPurpose::Ask(_)
        | QueryPurpose::Replan(_)
        | QueryPurpose::Diagnose(_)
        | QueryPurpose::Improve { .. } => Err(fault("It was not asked for a plan.")),
    }
}

/// Parses packets that are to join a plan. Their `after` may also name the ids for which `exists`
/// is true.
pub(crate) fn additions(
    report: &WorkerReport,
    exists: impl Fn(&str) -> bool,
) -> Result<Vec<Packet>, Finding> {
    let mut proposed = entries(report)?;
    let own: Vec<Value> = proposed.iter().filter_map(|entry| entry.get("id").cloned()).collect();
    let mut outside = Vec::new();
    for entry in &mut proposed {
        let is_outside = |id: &Value| !own.contains(id) && id.as_str().is_some_and(&exists);
        let (theirs, ours): (Vec<_>, Vec<_>) = items(entry.remove("after")).partition(is_outside);
        entry.insert("after".into(), ours.into());
        outside.push(theirs);
    }
    let mut packets = validate(proposed)?;
    for (packet, ids) in packets.iter_mut().zip(outside) {
        packet.after.extend(ids.iter().filter_map(Value::as_str).flat_map(PacketId::new));
    }
    Ok(packets)
}

fn entries(report: &WorkerReport) -> Result<Vec<Entry>, Finding> {
    let proposed: Vec<Value> = items(report.packets.clone()).collect();
    if proposed.is_empty() {
        return Err(fault("Its result has no `packets`, or is not valid JSON."));
    }
    let entry = |value: Value| {
        let Value::Object(mut entry) = value else {
            return Err(fault("Each item of `packets` must be a JSON object."));
        };
        entry.retain(|_, value| !value.is_null() && *value != json!([]));
        if let Some(key) = USERS_KEYS.iter().find(|key| entry.contains_key(**key)) {
            return Err(fault(format!("Only the user can set `{key}`. Leave it out.")));
        }
        // Lists number their tasks, and a model gives the numbers back without quotes.
        let as_text = |id: Value| if id.is_number() { id.to_string().into() } else { id };
        entry.entry("id").and_modify(|id| *id = as_text(id.take()));
        entry
            .entry("after")
            .and_modify(|ids| *ids = items(Some(ids.take())).map(as_text).collect());
        Ok(entry)
    };
    proposed.into_iter().map(entry).collect()
}

/// The items of a list. Any other value counts as a list of one.
fn items(value: Option<Value>) -> impl Iterator<Item = Value> {
    match value {
        Some(Value::Array(items)) => items.into_iter(),
        other => Vec::from_iter(other).into_iter(),
    }
}

/// Parses the entries as packets. It goes through TOML, so that there is one parser of packets and
/// one set of errors.
fn validate(entries: Vec<Entry>) -> Result<Vec<Packet>, Finding> {
    let text = toml::to_string(&json!({ "packet": entries }))
        .map_err(|error| fault(format!("Its packets hold a value that no plan can: {error}.")))?;
    let refuse = |errors: String| {
        fault("Its packets, shown here as TOML, are not valid.").with_evidence(errors)
    };
    let parsed = Plan::parse("packets", &text).map_err(|errors| refuse(errors.to_string()))?;
    match parsed.warnings.is_empty() {
        true => Ok(parsed.value.packets),
        false => Err(refuse(parsed.warnings.to_string())),
    }
}

/// Merges what the planner found into the list's own packets. It only adds to them.
fn locate(plan: &Plan, unplaced: &[PacketId], proposed: Vec<Entry>) -> Result<Vec<Entry>, Finding> {
    let id_of =
        |entry: &Entry| entry.get("id").and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut found: BTreeMap<_, _> =
        proposed.into_iter().map(|entry| (id_of(&entry), entry)).collect();
    let lacks_files =
        |id: &&PacketId| found.get(id.as_str()).is_none_or(|e| !e.contains_key("files"));
    let missing = list_some(unplaced.iter().filter(lacks_files).map(|id| code(id.as_str())), 50);
    if !missing.is_empty() {
        return Err(fault(format!("It gave no `files` for {missing}.")));
    }
    let mut entries = Vec::new();
    for packet in &plan.packets {
        let mut entry = found.remove(packet.id.as_str()).unwrap_or_default();
        if let Some(issue) = packet.issue {
            // Anyone can write an issue, and its text must not become commands or grants.
            entry.retain(|key, _| matches!(key.as_str(), "files" | "after" | "evidence"));
            entry.insert("issue".into(), issue.to_string().into());
        }
        entry.extend([("id".into(), json!(packet.id)), ("task".into(), json!(packet.task))]);
        let files = if unplaced.contains(&packet.id) { json!([]) } else { json!(packet.files) };
        for (key, own) in
            [("files", files), ("criteria", json!(packet.criteria)), ("after", json!(packet.after))]
        {
            let all: Value = items(Some(own)).chain(items(entry.remove(key))).collect();
            entry.insert(key.into(), all);
        }
        entries.push(entry);
    }
    match list_some(found.keys().map(|id| code(id)), 10) {
        unknown if unknown.is_empty() => Ok(entries),
        unknown => {
            Err(fault(format!("The list has no task {unknown}. Keep its ids, and add none.")))
        }
    }
}
