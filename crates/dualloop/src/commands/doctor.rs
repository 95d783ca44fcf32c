//! `doctor`: shows what a run needs, and how to fix what is missing.

use dualloop_core::base::agent::AgentChoice;
use dualloop_core::text::count;
use dualloop_host::Result;
use dualloop_host::services::doctor::{Health, Observation, examine};
use serde_json::json;

use super::current_folder;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

const LABEL_WIDTH: usize = "problem  ".len();

pub fn doctor(agents: &[AgentChoice], runs_checks: bool, json: bool) -> Result<Exit> {
    if runs_checks && !json {
        term::info("Running `setup` and the checks in a checkout of their own.");
    }
    let seen = examine(&current_folder()?, agents, runs_checks);
    let number_of = |health| seen.iter().filter(|one| one.health == health).count();
    let (problems, warnings) = (number_of(Health::Problem), number_of(Health::Warning));
    if json {
        term::print_json(&json!({"ok": problems == 0, "observations": seen}));
    } else {
        let (problems, warnings) = (count(problems, "problem"), count(warnings, "warning"));
        term::print(table(&seen).plain(&format!("\n{problems}, {warnings}.\n")));
    }
    Ok(if problems == 0 { Exit::Success } else { Exit::Failure })
}

fn table(seen: &[Observation]) -> Styled {
    let width = seen.iter().map(|one| one.subject.chars().count() + 2).max().unwrap_or_default();
    let mut text = Styled::default();
    for Observation { subject, health, message, remedy } in seen {
        let (tone, label) = match health {
            Health::Ok => (Tone::Good, "ok"),
            Health::Note => (Tone::Faint, "note"),
            Health::Warning => (Tone::Attention, "warning"),
            Health::Problem => (Tone::Bad, "problem"),
        };
        text.add(tone, &format!("{label:LABEL_WIDTH$}"))
            .add(Tone::Name, &format!("{subject:width$}"));
        let lines: Vec<_> = message.lines().chain(remedy.as_deref()).collect();
        text.plain(&lines.join(&format!("\n{}", " ".repeat(LABEL_WIDTH + width)))).plain("\n");
    }
    text
}
