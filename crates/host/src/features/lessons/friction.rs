//! Counts friction: once for each packet of a run, and so once for each execution of a skill.

use dualloop_core::base::id::RunId;
use dualloop_core::learning::THRESHOLD;
use dualloop_core::learning::friction::{Escalation, friction_of};
use dualloop_core::run::state::PacketProgress;
use dualloop_core::view::RunView;

use super::{open, open_existing};
use crate::store::layout::Layout;
use crate::sys::error::Result;

pub(super) fn record(layout: &Layout, run: &RunId, packets: &[&PacketProgress]) -> Result<()> {
    let met =
        packets.iter().flat_map(|p| friction_of(p).into_iter().map(|met| (&p.packet.id, met)));
    let met: Vec<_> = met.collect();
    if met.is_empty() {
        return Ok(());
    }
    open(layout)?.change(|db| {
        for (packet, friction) in met {
            db.execute(
                "INSERT OR IGNORE INTO friction (id, text, run, packet) VALUES (?, ?, ?, ?)",
                [&friction.id, &friction.text, run.as_str(), packet.as_str()],
            )?;
        }
        Ok(())
    })
}

/// Lists the friction that has reached the threshold, the most frequent first. Each has the text
/// with which it was first reported.
pub fn escalations(layout: &Layout) -> Result<Vec<Escalation>> {
    let Some(store) = open_existing(layout)? else { return Ok(Vec::new()) };
    store.with(|db| {
        let mut query = db.prepare(
        "SELECT id, text, count(*) AS times, min(seq) AS first FROM friction WHERE NOT dealt_with
         GROUP BY id HAVING times >= ? ORDER BY times DESC, first",
    )?;
        let rows = query.query_map([THRESHOLD], |row| {
            Ok(Escalation { id: row.get(0)?, friction: row.get(1)?, count: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    })
}

/// Adds the escalations to the view. If the store cannot be read, adds a notice instead, so that
/// the run is still shown.
pub fn with_escalations(layout: &Layout, mut view: RunView) -> RunView {
    match escalations(layout) {
        Ok(escalations) => view.escalations = escalations,
        Err(error) => view.notices.push(format!("Escalations cannot be shown: {error}")),
    }
    view
}

/// Marks the friction as resolved, so that its count starts again. Returns whether any has that id.
pub fn resolve_friction(layout: &Layout, id: &str) -> Result<bool> {
    let Some(store) = open_existing(layout)? else { return Ok(false) };
    store.with(|db| {
        Ok(db.execute("UPDATE friction SET dealt_with = 1 WHERE id = ? COLLATE NOCASE", [id])? > 0)
    })
}
