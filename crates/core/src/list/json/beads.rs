//! Reads Beads' `issues.jsonl`. It is the export of a database, so it is never written.

use jiff::Timestamp;

use super::entry::{JsonEntry, Name, TaskStatus, by_priority};
use super::graph;
use super::node::JsonNode;
use crate::list::{List, ListFormat};
use crate::text::diagnostic::Problems;
use crate::text::one_line;

const PROSE: [(&str, &str); 3] =
    [("description", ""), ("design", "Design: "), ("notes", "Notes: ")];

/// The types of issue that only hold others.
const GROUPS: [&str; 3] = ["epic", "milestone", "molecule"];
/// The types that Beads itself never offers as work. A gate waits for a person or an event.
const NO_WORK: [&str; 7] = ["agent", "event", "gate", "merge-request", "message", "rig", "role"];

/// Whether the text has one issue per line. Any line counts, so that a damaged first line does not
/// hide the format.
pub(super) fn is_export(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| line.starts_with('{'));
    let is_one_document = || JsonNode::parse(text, 0).is_ok();
    lines.any(|line| JsonNode::parse(line, 0).is_ok_and(|node| is_issue(&node)))
        && !is_one_document()
}

fn is_issue(node: &JsonNode) -> bool {
    node.get("id").is_some() && node.get("issue_type").or(node.get("status")).is_some()
}

pub(super) fn read_lines(text: &str, now: Timestamp, problems: &Problems) -> List {
    let mut records = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        match JsonNode::parse(line, offset) {
            Ok(record) => records.push(record),
            Err(error) => error.report(problems),
        }
        offset += line.len();
    }
    list(records.iter().flat_map(JsonNode::elements).collect(), now, problems)
}

/// Reads an export that is one JSON document: a single issue, or an array of issues.
pub(super) fn read_document(root: &JsonNode, now: Timestamp, problems: &Problems) -> Option<List> {
    let records = root.elements();
    records.iter().any(|record| is_issue(record)).then(|| list(records, now, problems))
}

fn list(mut records: Vec<&JsonNode>, now: Timestamp, problems: &Problems) -> List {
    records.retain(|record| record.text("_type").is_none_or(|kind| kind == "issue"));
    let records = by_priority(records, problems);
    let (deleted, live): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| record.text("status") == Some("tombstone"));
    let mut entries: Vec<_> =
        live.into_iter().filter_map(|issue| entry(issue, now, problems)).collect();
    let deleted: Vec<&str> = deleted.iter().filter_map(|record| record.text("id")).collect();
    for entry in &mut entries {
        entry.needs.retain(|need| !deleted.contains(&need.text.as_str()));
    }
    List { format: ListFormat::Beads, title: None, items: graph::items(entries, problems) }
}

fn entry(issue: &JsonNode, now: Timestamp, problems: &Problems) -> Option<JsonEntry> {
    let mut entry = JsonEntry::read(issue, &PROSE, problems)?;
    entry.state = TaskStatus::of(issue, problems);
    if let Some(reason) = why_no_work(issue, now).filter(|_| entry.state == TaskStatus::Open) {
        entry.state = TaskStatus::Postponed(reason);
    }
    let kind = issue.text("issue_type").unwrap_or_default().to_lowercase();
    entry.is_group = GROUPS.contains(&kind.as_str());
    entry.parent = entry.name.text.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    let criteria = issue.texts("acceptance_criteria");
    entry.criteria = criteria.iter().flat_map(|text| text.lines()).filter_map(criterion).collect();

    for edge in issue.list("dependencies") {
        let Some(other) = Name::of(edge.get("depends_on_id").or(edge.get("id")).unwrap_or(edge))
        else {
            problems.error(edge.span.clone(), || {
                "this dependency names no issue; give it a `depends_on_id`".to_owned()
            });
            continue;
        };
        let kind = edge.text("type").or(edge.text("dependency_type")).unwrap_or("blocks");
        match kind.replace('_', "-").as_str() {
            "blocks" | "waits-for" => entry.needs.push(other),
            "parent-child" => entry.parent = Some(other.text),
            "conditional-blocks" if entry.state == TaskStatus::Open => {
                entry.state =
                    TaskStatus::Postponed(format!("is only for when {} fails", other.quoted()));
            }
            _ => {}
        }
    }
    Some(entry)
}

/// Why an open issue is not for an agent to do now. The text follows "it".
fn why_no_work(issue: &JsonNode, now: Timestamp) -> Option<String> {
    let kind =
        issue.text("issue_type").map(str::to_lowercase).filter(|it| NO_WORK.contains(&it.as_str()));
    let flags = [("pinned", "is pinned"), ("is_template", "is a template")];
    let flag = flags.iter().find(|(key, _)| issue.text(key) == Some("true"));
    // A time that cannot be read may be in the future.
    let until =
        issue.text("defer_until").filter(|it| it.parse().map_or(true, |it: Timestamp| it > now));
    (kind.map(|kind| format!("has the type `{kind}`, which is no work for an agent")))
        .or(flag.map(|(_, reason)| (*reason).into()))
        .or(until.map(|until| format!("is deferred until {}", one_line(until, 40))))
}

/// A line without its bullet or box.
fn criterion(line: &str) -> Option<String> {
    let marks = ["- ", "* ", "[ ] ", "[x] "];
    let text = marks.iter().fold(line.trim(), |text, mark| text.strip_prefix(mark).unwrap_or(text));
    (!text.is_empty()).then(|| text.to_owned())
}
