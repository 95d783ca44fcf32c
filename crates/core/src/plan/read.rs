//! Parses a plan file.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::dependencies::{self, Links, Mention};
use super::{MAX_PACKETS, MAX_PLAN_BYTES, Openness, Packet, Plan};
use crate::base::id::PacketId;
use crate::base::scope::{Pattern, Scope};
use crate::text::diagnostic::{Diagnostics, Parsed, Problems};
use crate::text::toml::{Field, KeyHints, Table, read_document};
use crate::text::{self, shorten};

const PLAN_HINTS: KeyHints = KeyHints {
    mistakes: &[
        (&["id", "task", "files", "checks", "after"], "put it below a `[[packet]]` line"),
        (&["tasks", "step", "steps"], "begin each piece of work with `[[packet]]`"),
        (&["agent", "slots", "attempts", "timeout", "project"], "it belongs in dualloop.toml"),
    ],
};

const PACKET_HINTS: KeyHints = KeyHints {
    mistakes: &[
        (&["depends_on", "depends", "deps", "needs", "requires"], "did you mean `after`?"),
        (&["title", "description", "prompt"], "write it in `task`, whose first line is the title"),
        (&["goal", "list"], "move it above the first `[[packet]]`"),
    ],
};

pub(super) fn plan(name: &str, text: &str) -> Result<Parsed<Plan>, Diagnostics> {
    if text.len() > MAX_PLAN_BYTES {
        let message = format!("a plan has at most {} MB; split it", MAX_PLAN_BYTES >> 20);
        return Err(Diagnostics::about_file(name, &message));
    }
    let problems = Problems::new(name, text);
    let plan = read_document(&problems, |root| top_level(root, &problems));
    problems.finish(plan.unwrap_or_default())
}

fn top_level(mut root: Table, problems: &Problems) -> Plan {
    let goal = root.get("goal", Field::string).filter(|goal| !goal.trim().is_empty());
    let list = root.get("list", Field::text);
    let items = root.get("packet", |field| Some(field.items()));
    root.finish(&PLAN_HINTS);

    let (mut packets, mut links) = (Vec::new(), Vec::new());
    match items {
        Some(mut items) if items.len() > MAX_PACKETS => {
            let total = items.len();
            let message = || {
                format!("this plan has {total} packets, and the most is {MAX_PACKETS}; split it")
            };
            problems.error(items.nth(MAX_PACKETS).map(Field::span).unwrap_or_default(), message);
        }
        Some(items) if items.len() > 0 => {
            (packets, links) = items.filter_map(Field::table).map(packet).unzip();
        }
        Some(_) | None => problems.error(0..0, || {
            "this plan has no packets; add `[[packet]]`, then its `id`, `task` and `files`".into()
        }),
    }
    dependencies::check(&links, problems);
    let mut packets: Vec<_> = packets.into_iter().flatten().collect();
    let hidden_checks = packets.iter_mut().flat_map(hide_checks).collect();
    Plan { goal: goal.map(str::to_owned), list, packets, is_delegated: false, hidden_checks }
}

/// Puts a name in place of each hidden check, and returns the commands by those names.
pub(super) fn hide_checks(Packet { id, hidden_checks, .. }: &mut Packet) -> Vec<(String, String)> {
    let hide = |(check, number): (&mut String, usize)| {
        let name = format!("hidden check {number} of {id}");
        (name.clone(), std::mem::replace(check, name))
    };
    hidden_checks.iter_mut().zip(1..).map(hide).collect()
}

/// Reads one `[[packet]]` table. Its links are returned even if the packet is invalid, so that
/// errors in them are found in the same pass.
fn packet(mut table: Table<'_>) -> (Option<Packet>, Links<'_>) {
    let named = table.require("id", r#""fix-login""#, |field| Some((mention(field)?, id(field))));
    let (name, id) = named.unzip();
    let task = table.require("task", r#""Say what to do.""#, Field::text);
    let files =
        table.require("files", r#"["src/login.py"]"#, |field| field.non_empty_list(pattern));
    let open = table.get("open", Openness::read).unwrap_or_default();
    let checks = table.get("checks", Field::texts).unwrap_or_default();
    let hidden_checks = table.get("hidden_checks", Field::texts).unwrap_or_default();
    let prove = table.get("prove", Field::flag).unwrap_or_default();
    let criteria = table.get("criteria", Field::texts).unwrap_or_default();
    let evidence = table.get("evidence", |field| field.list(Field::parsed)).unwrap_or_default();
    let mut after = table.get("after", |field| field.list(mention)).unwrap_or_default();
    let sweep = table.get("sweep", Field::flag).unwrap_or_default();
    let allow = table.get("allow", |field| field.list(Field::parsed)).unwrap_or_default();
    let agent = table.get("agent", |field| field.list(Field::parsed)).unwrap_or_default();
    let on = table.get("on", |field| field.list(Field::parsed)).unwrap_or_default();
    let issue = table.get("issue", Field::parsed);
    table.finish(&PACKET_HINTS);

    let mut seen = BTreeSet::new();
    after.retain(|mention| seen.insert(mention.id));
    let packet = id.flatten().zip(task).zip(files).map(|((id, task), files)| Packet {
        id,
        task,
        files: Scope::new(files),
        open,
        checks,
        hidden_checks,
        prove,
        criteria,
        evidence,
        after: after.iter().filter_map(|mention| PacketId::new(mention.id).ok()).collect(),
        sweep,
        allow,
        agent,
        on,
        issue,
        replaces: Vec::new(),
        corrects: None,
    });
    (packet, Links { name, after, sweep })
}

fn mention(field: Field<'_>) -> Option<Mention<'_>> {
    Some(Mention { id: field.string()?, span: field.span() })
}

fn id(field: Field) -> Option<PacketId> {
    field.parsed_by(|text| {
        PacketId::new(text).map_err(|why| format!("`{}` is not an id; {why}", shorten(text, 60)))
    })
}

/// Reads a path pattern, and warns of characters that are literal here but special in other tools.
fn pattern(field: Field) -> Option<Pattern> {
    static ALTERNATIVES: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\{[^{}]*,[^{}]*\}"));
    let pattern: Pattern = field.parsed()?;
    let text = pattern.as_str();
    if ALTERNATIVES.is_match(text) {
        field.warn("braces stand for themselves here; list each alternative as its own path");
    } else if text.starts_with('!') {
        field.warn("`!` stands for itself here, and excludes nothing; list only what is owned");
    } else if text.contains(", ") {
        field.warn("this is one path with a comma in it; for several, write `[\"a\", \"b\"]`");
    } else if text.trim() != text {
        field.warn("this path begins or ends with a space; remove it, unless the file has it too");
    }
    Some(pattern)
}
