//! `init`: writes a first `dualloop.toml`, from what the project and the machine have.

use dualloop_core::base::agent::AgentChoice;
use dualloop_core::config::detect::starter;
use dualloop_host::Result;
use dualloop_host::services::init;

use super::{choose, repo_here, settings_of};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn init(mut ladder: Vec<AgentChoice>) -> Result<Exit> {
    let repo = repo_here()?;
    let path = init::new_settings_path(&repo)?;
    let settings = settings_of(None)?;
    let mut found = init::commands(&repo)?;
    for choice in &ladder {
        match init::agent_problem(choice, &settings, &repo) {
            // A missing agent is only a warning, since the file may be meant for another machine.
            // An unknown name is an error.
            Some(problem) if settings.has_agent(&choice.name) => {
                found.warnings.push(problem.to_string());
            }
            Some(problem) => return Err(problem),
            None => {}
        }
    }
    if ladder.is_empty() {
        ladder = choose::ladder(&settings, &repo)?;
    }
    if ladder.is_empty() && settings.agent.is_empty() {
        let installed = match init::installed_agents(&settings, &repo).join(", ") {
            names if names.is_empty() => names,
            names => format!(" Installed here: {names}."),
        };
        found.warnings.push(format!("no agent is named. Set `agent` in the file.{installed}"));
    }
    if found.checks.is_empty() {
        found
            .warnings
            .push("no tests were found among the tracked files. Set `checks` in the file.".into());
    }

    let text = starter::settings(&ladder, &found);
    init::write_settings(&path, &text)?;
    let mut shown = Styled::new(Tone::Good, "Wrote ");
    shown.plain(&format!("{path}\n\n"));
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        shown.plain(&format!("  {line}\n"));
    }
    term::print(shown.plain("\n"));
    found.warnings.iter().for_each(|warning| term::warning(warning));
    term::info(
        "None of these commands was run. Read them, commit the file, and try `dualloop doctor`.",
    );
    Ok(Exit::Success)
}
