//! `diff`: what a merge would bring, or one packet's commit.

use std::io::IsTerminal;

use dualloop_core::run::event::Work;
use dualloop_host::{Result, runs};

use super::settings_here;
use crate::cli::WhichRun;
use crate::exit::Exit;
use crate::term;

pub fn diff(id: Option<&str>, run: &WhichRun) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let (work, otherwise) = match id {
        Some(id) => {
            let (_, state, packet) = runs::with_packet(&repo, run.id(), id)?;
            let progress = state.worklist.final_replacement(packet);
            let work = runs::diff::of_packet(&repo, progress)?;
            if work.is_some() && !progress.phase.is_landed() {
                term::info(&format!("`{id}` is not on the run's branch. This is its latest work."));
            }
            (work, format!("`{id}` has no work to show."))
        }
        None => {
            let (_, state) = runs::chosen(&repo, run.id())?;
            let work = runs::diff::of_branch(&repo, &state, &settings.project.shared)?;
            (work, format!("Run {} has nothing to merge.", state.run))
        }
    };
    match work {
        None => term::info(&otherwise),
        Some(Work { base, commit }) if std::io::stdout().is_terminal() => {
            let patch = repo.readable_patch(base.as_str(), commit.as_str())?;
            term::print(&term::diff(&String::from_utf8_lossy(&patch)));
        }
        Some(Work { base, commit }) => {
            term::print_bytes(&repo.patch(base.as_str(), commit.as_str())?)
        }
    }
    Ok(Exit::Success)
}
