//! The live status: what the slots are doing at this moment. It is only displayed, and never enters
//! the journal.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::{PacketId, PacketNumber};
use dualloop_core::base::node::SlotId;
use dualloop_core::run::state::{PacketProgress, Phase, State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::sys::files;
use crate::sys::sync::locked;

const WRITE_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub doing: String,
    /// What the running attempt has used so far.
    pub usage: Usage,
}

#[derive(Clone, Debug, Default)]
pub struct Activities {
    pub(crate) packets: BTreeMap<PacketNumber, Activity>,
    /// What the clean checkout is running.
    pub(crate) clean: Option<String>,
}

/// Collects the activities and notices that effects report, for the supervisor to pick up.
#[derive(Default)]
pub(crate) struct Reporter {
    activities: Mutex<Activities>,
    notices: Mutex<Vec<String>>,
}

impl Reporter {
    pub(crate) fn show(&self, packet: PacketNumber, doing: &str, usage: Usage) {
        locked(&self.activities)
            .packets
            .insert(packet, Activity { doing: doing.to_owned(), usage });
    }

    /// Shows what the clean checkout is doing, for as long as `act` runs.
    pub(crate) fn in_clean_checkout<T>(&self, doing: &str, act: impl FnOnce() -> T) -> T {
        locked(&self.activities).clean = Some(doing.to_owned());
        let result = act();
        locked(&self.activities).clean = None;
        result
    }

    pub(crate) fn activities(&self) -> Activities {
        locked(&self.activities).clone()
    }

    /// Queues a notice for the user that is not any packet's fault.
    pub(crate) fn notice(&self, notice: String) {
        locked(&self.notices).push(notice);
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notices))
    }
}

/// The live status that the terminal and the dashboard show.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveStatus {
    /// The busy slots, in slot order.
    pub slots: Vec<BusySlot>,
    pub clean: Option<String>,
    /// What the run has used, counting the workers that have not ended.
    pub usage: Usage,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BusySlot {
    pub slot: SlotId,
    pub packet: PacketId,
    pub attempt: u32,
    #[schemars(with = "String")]
    pub started: Timestamp,
    pub doing: String,
    /// What the packet has used, counting its running worker.
    pub usage: Usage,
}

impl Activities {
    pub fn live_status(&self, state: &State) -> LiveStatus {
        let busy = |progress: &PacketProgress| {
            let attempt = progress.latest()?;
            Some(BusySlot {
                slot: progress.slot.clone()?,
                packet: progress.packet.id.clone(),
                attempt: attempt.number,
                started: attempt.started,
                doing: self.doing(progress).to_owned(),
                usage: progress.usage() + self.unrecorded(progress),
            })
        };
        let mut slots: Vec<_> = state.worklist.active().filter_map(busy).collect();
        slots.sort_by(|a, b| a.slot.cmp(&b.slot));
        let running: Usage = state.worklist.active().map(|it| self.unrecorded(it)).sum();
        LiveStatus { slots, clean: self.clean.clone(), usage: state.usage + running }
    }

    fn doing(&self, progress: &PacketProgress) -> &str {
        match progress.phase {
            Phase::Integrating => "passed here; landing",
            Phase::Returned => "waiting to go on",
            _ => self.packets.get(&progress.number).map_or("starting", |it| &it.doing),
        }
    }

    /// What a running worker has used. The state learns of it only when the worker ends.
    fn unrecorded(&self, progress: &PacketProgress) -> Usage {
        let running =
            self.packets.get(&progress.number).filter(|_| progress.phase == Phase::Working);
        running.map(|activity| activity.usage).unwrap_or_default()
    }
}

impl LiveStatus {
    /// Reads the status that was written last. It is stale once its supervisor is gone.
    pub(crate) fn read(layout: &Layout) -> Self {
        let json = std::fs::read(layout.activities()).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }
}

/// Writes the live status to a file that other processes read.
#[derive(Default)]
pub(crate) struct StatusWriter {
    last: Option<(Instant, LiveStatus)>,
}

impl StatusWriter {
    pub fn write_if_due(&mut self, layout: &Layout, live_status: LiveStatus) {
        let is_due =
            |(at, last): &(Instant, _)| at.elapsed() >= WRITE_INTERVAL && *last != live_status;
        if self.last.as_ref().is_none_or(is_due) {
            // A run must not fail because its status cannot be written.
            _ = files::replace_json(&layout.activities(), &live_status);
            self.last = Some((Instant::now(), live_status));
        }
    }
}
