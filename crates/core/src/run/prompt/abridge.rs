//! Shortens a worker's prompt for a model that has no tools and a small context.

use crate::plan::Allowance;

/// Keeps the corrections, the task, its criteria, evidence and rules, and drops what concerns
/// commands or reports. Of the rules that have an allowance, only the one on placeholders stays: a
/// small model copies a long list of rules into its answer, and a correction names a broken one.
///
/// The template's headings are searched for from the end, since a task may have the same ones.
pub fn abridge(packet: &str) -> String {
    let cut = || {
        let (rest, _) = packet.rsplit_once("\n## Report\n")?;
        let (rest, rules) = rest.rsplit_once("\n## Rules\n")?;
        let (_, rules) = rules.split_once("- NO PUSH")?.1.split_once('\n')?;
        let (task, details) = rest.rsplit_once("\n## Your files\n")?;
        let details = details.rsplit_once("\n## Checks that must pass\n").map_or(details, |d| d.0);
        let rules = rules.lines().filter(|rule| !is_left_to_corrections(rule));
        let rules = rules.collect::<Vec<_>>().join("\n");
        let parts = [from_first_heading(task), from_first_heading(details), &rules];
        let filled = parts.map(str::trim).into_iter().filter(|part| !part.is_empty());
        Some(filled.collect::<Vec<_>>().join("\n\n"))
    };
    cut().unwrap_or_else(|| packet.to_owned())
}

fn is_left_to_corrections(rule: &str) -> bool {
    let mut others = Allowance::ALL.iter().filter(|allowance| **allowance != Allowance::Stubs);
    others.any(|allowance| rule.ends_with(&format!("(`{allowance}`)")))
}

fn from_first_heading(text: &str) -> &str {
    text.find("\n## ").map_or("", |start| &text[start..])
}
