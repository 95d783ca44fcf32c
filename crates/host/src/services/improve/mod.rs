//! `dualloop improve`: finds past packets, replays them, and applies a proposed change that the
//! user accepts.

mod proposal;
mod replays;

use std::collections::BTreeSet;

use dualloop_core::base::path::RepoPath;
use dualloop_core::commit::task_digest;
use dualloop_core::improve::PastPacket;
use serde::{Deserialize, Serialize};

pub use self::proposal::Proposal;
pub use self::replays::Replays;
use crate::git::Repo;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::sys::error::Result;

/// How many runs of each instance are read. Older ones say little about the project as it is now.
const LATEST_RUNS: usize = 100;

/// How many past packets could not be replayed, by cause.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Skipped {
    pub base_gone: usize,
    /// Packets with hidden checks, whose commands are never stored.
    pub hidden_checks: usize,
    /// Packets whose replay ended with no verdict, as when their set-up no longer works.
    pub not_judged: usize,
}

/// The packets of every run and task, newest first. A packet that was run again is listed once.
pub fn past(repo: &Repo) -> Result<Vec<PastPacket>> {
    let mut runs = Vec::new();
    for layout in Layout::all(repo)? {
        let Some(journal) = Journal::read(&layout)? else { continue };
        for listed in journal.runs()?.into_iter().take(LATEST_RUNS) {
            let state = journal.load(&listed.origin)?;
            runs.push((state.session.opened, PastPacket::all_in(&state)));
        }
    }
    runs.sort_by_key(|(opened, _)| std::cmp::Reverse(*opened));
    let mut seen = BTreeSet::new();
    let is_new =
        |past: &PastPacket| seen.insert((past.packet.id.clone(), task_digest(&past.packet)));
    Ok(runs.into_iter().flat_map(|(_, packets)| packets).filter(is_new).collect())
}

pub fn replayable(repo: &Repo, past: &[PastPacket]) -> Result<(Vec<PastPacket>, Skipped)> {
    let (mut kept, mut skipped) = (Vec::new(), Skipped::default());
    for past in past {
        if !past.packet.hidden_checks.is_empty() {
            skipped.hidden_checks += 1;
        } else if !repo.has(past.base.as_str())? {
            skipped.base_gone += 1;
        } else {
            kept.push(past.clone());
        }
    }
    Ok((kept, skipped))
}

/// Reads the guidance file at `HEAD`, which is what the next run's packets would be given.
pub fn guidance(repo: &Repo, file: &RepoPath) -> Result<String> {
    Ok(repo.text(&format!("{}:{file}", repo.head()?.1))?.unwrap_or_default())
}
