//! Shortens a worker's prompt for a model that has no tools and a small context.

/// Keeps the corrections, the task, its criteria, evidence and rules, and drops what concerns
/// commands or reports.
///
/// The template's headings are searched for from the end, since a task may have the same ones.
pub fn abridge(packet: &str) -> String {
    let cut = || {
        let (rest, _) = packet.rsplit_once("\n## Report\n")?;
        let (rest, rules) = rest.rsplit_once("\n## Rules\n")?;
        let (_, rules) = rules.split_once("- NO PUSH")?.1.split_once('\n')?;
        let (task, details) = rest.rsplit_once("\n## Your files\n")?;
        let details = details.rsplit_once("\n## Checks that must pass\n").map_or(details, |d| d.0);
        let parts = [from_first_heading(task), from_first_heading(details), rules];
        let filled = parts.map(str::trim).into_iter().filter(|part| !part.is_empty());
        Some(filled.collect::<Vec<_>>().join("\n\n"))
    };
    cut().unwrap_or_else(|| packet.to_owned())
}

fn from_first_heading(text: &str) -> &str {
    text.find("\n## ").map_or("", |start| &text[start..])
}
