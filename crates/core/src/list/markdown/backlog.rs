//! Reads a task of Backlog.md. One file is one task, with its id and status in the front matter.

use std::ops::Range;

use super::line::{SourceLine, lines};
use crate::base::id::PacketId;
use crate::list::{Edit, Item};
use crate::text::diagnostic::Problems;
use crate::text::one_line;

/// The sections that record the work, and so change as it is done.
const RECORDS: [&str; 4] =
    ["comments", "definition of done", "final summary", "implementation notes"];
const OPEN: [&str; 3] = ["in progress", "to do", "todo"];

/// `None` if the text is no such task, and `Some(None)` if it is left out.
pub(super) fn read(text: &str, problems: &Problems) -> Option<Option<Item>> {
    let all: Vec<SourceLine> = lines(text).collect();
    let (_, rest) = all.split_first().filter(|(first, _)| first.text == "---")?;
    let (front, body) = rest.split_at(rest.iter().position(|line| line.text == "---")?);
    let field = |key| Field::find(front, key);
    let (id, title, status) = (field("id")?, field("title")?, field("status")?);
    let needs = field("dependencies")?;

    let is_finished = status.value.eq_ignore_ascii_case("done");
    if !is_finished && !OPEN.contains(&status.value.to_lowercase().as_str()) {
        problems.warn(status.line, || {
            let status = one_line(&status.value, 40);
            format!(
                "this task is left out, as its status is `{status}`; write `To Do` to have it done"
            )
        });
        return Some(None);
    }
    if !is_finished && !["", "[]"].contains(&needs.value.as_str()) {
        problems.warn(needs.line, || "these tasks are in other files, so run them first".into());
    }
    let id = PacketId::new(&id.value).unwrap_or_else(|_| PacketId::for_task(&title.value, ""));
    let mut item =
        Item { id: id.to_string(), task: title.value + "\n", is_finished, ..Item::default() };
    item.tick.push(Edit { span: status.line, text: "status: Done".into() });
    add_body(&mut item, body.get(1..).unwrap_or_default());
    item.tick.retain(|_| !is_finished);
    Some(Some(item))
}

fn add_body(item: &mut Item, body: &[SourceLine]) {
    let mut section = String::new();
    for line in body.iter().filter(|line| !line.text.starts_with("<!--")) {
        if let Some((2, heading)) = line.heading() {
            section = heading.to_lowercase();
        }
        if RECORDS.contains(&section.as_str()) {
            continue;
        }
        let Some(checkbox) = line.checkbox() else {
            item.task += &format!("\n{}{}", " ".repeat(line.indent), line.text);
            continue;
        };
        let numbered = checkbox.text.strip_prefix('#').and_then(|rest| rest.split_once(' '));
        let text = numbered.map_or(checkbox.text, |(_, text)| text);
        item.task += &format!("\n- {text}");
        if section == "acceptance criteria" && !checkbox.is_ticked {
            item.criteria.push(text.into());
            item.tick.push(Edit { span: checkbox.state.clone(), text: "x".into() });
        }
    }
    item.task = item.task.replace("\n\n\n", "\n\n").trim_end().into();
}

/// A key of the front matter.
struct Field {
    line: Range<usize>,
    /// Its value, with any indented lines below it, and without quotes.
    value: String,
}

impl Field {
    fn find(front: &[SourceLine], key: &str) -> Option<Self> {
        let value = |line: &SourceLine| {
            Some(line.text.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned())
        };
        let at = front.iter().position(|line| line.indent == 0 && value(line).is_some())?;
        let (first, rest) = front.get(at..)?.split_first()?;
        let below = rest.iter().take_while(|line| line.indent > 0 || line.is_bullet());
        let start = value(first).filter(|it| !["", ">", ">-", "|", "|-"].contains(&it.as_str()));
        let joined =
            Vec::from_iter(start.into_iter().chain(below.map(|it| it.text.into()))).join(" ");
        let unquoted = |quote| joined.strip_prefix(quote)?.strip_suffix(quote);
        let value = unquoted('\'')
            .map(|it| it.replace("''", "'"))
            .or_else(|| unquoted('"').map(Into::into));
        Some(Self { line: first.span.clone(), value: value.unwrap_or(joined.clone()) })
    }
}
