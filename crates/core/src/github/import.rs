//! Imports open issues as a plan. Anyone can write an issue, so its text grants nothing.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{as_shown, without_closing_words};
use crate::base::id::PacketId;
use crate::base::issue::Issue;
use crate::base::scope::{Pattern, SETTINGS_FILE, Scope};
use crate::list::{Imported, Item, List, ListContext, ListFormat};
use crate::plan::Plan;
use crate::text::diagnostic::Diagnostics;
use crate::text::one_line;

/// An entry of the API's list of issues, which holds pull requests too.
#[derive(Debug, Deserialize)]
pub struct ListedIssue {
    number: Issue,
    title: String,
    body: Option<String>,
    pull_request: Option<IgnoredAny>,
}

impl ListedIssue {
    fn task(&self) -> String {
        let body = as_shown(self.body.as_deref().unwrap_or_default());
        let title = one_line(&self.title, 300);
        let title = if title.is_empty() { format!("Issue {}", self.number) } else { title };
        without_closing_words(format!("{title}\n\n{body}").trim_end())
    }
}

/// Makes a plan with one packet for each issue, oldest first. `name` is only for messages.
pub fn plan(
    name: &str,
    listed: &[ListedIssue],
    context: &ListContext,
) -> Result<Imported, Diagnostics> {
    // An issue is on two pages if the list changed between them.
    let issues = listed.iter().filter(|entry| entry.pull_request.is_none());
    let issues: BTreeMap<_, _> = issues.map(|entry| (entry.number, entry)).collect();
    let item = |entry: &&ListedIssue| Item {
        id: format!("issue-{}", entry.number.0),
        task: entry.task(),
        ..Item::default()
    };
    let items = issues.values().map(item).collect();
    let mut imported =
        List { format: ListFormat::GitHub, title: None, items }.plan(name, context)?;
    for (packet, &issue) in imported.plan.packets.iter_mut().zip(issues.keys()) {
        packet.issue = Some(issue);
    }
    Ok(imported)
}

/// Removes protected files from each packet's `files`, since naming one there grants it. Returns
/// the packets that were left with no files, which now own `**`.
pub fn remove_protected_files(plan: &mut Plan, core: &[Pattern]) -> Vec<PacketId> {
    let core = Scope::new(core.to_vec());
    let is_unprotected =
        |file: &&Pattern| file.literal() != Some(SETTINGS_FILE) && !core.covers(file);
    let mut emptied = Vec::new();
    for packet in &mut plan.packets {
        let mut files: Vec<_> =
            packet.files.patterns().iter().filter(is_unprotected).cloned().collect();
        if files.is_empty() {
            files.extend("**".parse().ok());
            emptied.push(packet.id.clone());
        }
        packet.files = Scope::new(files);
    }
    emptied
}
