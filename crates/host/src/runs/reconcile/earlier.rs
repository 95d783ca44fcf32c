//! Looks up a packet's change in earlier runs.

use std::collections::BTreeMap;

use dualloop_core::commit::merged::PacketKey;

use super::target::sought_change;
use crate::git::SoughtChange;
use crate::store::journal::Journal;
use crate::sys::error::Result;

/// How many runs are searched. The limit keeps the start of a run quick.
const LATEST_RUNS: usize = 50;

/// Fills in each packet's change from the latest run that landed it.
pub(super) fn fill_in<'a>(
    journal: &Journal,
    unknown: impl Iterator<Item = &'a mut SoughtChange>,
) -> Result<()> {
    let mut unknown: BTreeMap<_, _> =
        unknown.filter_map(|it| Some((it.key.clone()?, it))).collect();
    for listed in journal.runs()?.iter().take(LATEST_RUNS) {
        if unknown.is_empty() {
            break;
        }
        let plans = journal.plans(&listed.origin.run)?;
        let mut packets = plans.iter().flat_map(|plan| &plan.packets);
        if !packets.any(|packet| unknown.contains_key(&PacketKey::of(packet))) {
            continue;
        }
        let state = journal.load(&listed.origin)?;
        for progress in state.worklist.planned().filter(|p| p.own_commit.is_some()) {
            if let Some(wanted) = unknown.remove(&PacketKey::of(&progress.packet)) {
                let SoughtChange { holder, known, .. } = sought_change(&state, progress);
                (wanted.holder, wanted.known) = (wanted.holder.take().or(holder), known);
            }
        }
    }
    Ok(())
}
