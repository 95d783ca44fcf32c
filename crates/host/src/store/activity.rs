//! The live status: what the slots are doing at this moment. It is only displayed, and never enters
//! the journal.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::{PacketId, PacketNumber};
use dualloop_core::base::money::{Priced, priced};
use dualloop_core::base::node::SlotId;
use dualloop_core::run::state::{PacketProgress, Phase, State};
use dualloop_core::view::running::RunningCommand;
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
    /// The checks and `setup` commands, by the order in which they began.
    running: BTreeMap<u64, RunningCommand>,
}

/// Collects the activities and notices that effects report, for the supervisor to pick up.
#[derive(Default)]
pub(crate) struct Reporter {
    activities: Mutex<Activities>,
    notices: Mutex<Vec<String>>,
    /// How often each command has begun.
    runs: Mutex<BTreeMap<String, u64>>,
}

/// Shows a command as running until it is dropped.
pub(crate) struct Shown<'a>(&'a Reporter, u64);

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        locked(&self.0.activities).running.remove(&self.1);
    }
}

impl Reporter {
    pub(crate) fn show(&self, packet: PacketNumber, doing: &str, usage: Usage) {
        locked(&self.activities)
            .packets
            .insert(packet, Activity { doing: doing.to_owned(), usage });
    }

    /// Counts a run of the command, and shows it.
    pub(crate) fn running(&self, command: &str, purpose: &str, place: String) -> Shown<'_> {
        *locked(&self.runs).entry(command.into()).or_default() += 1;
        let (command, purpose, started) = (command.into(), purpose.into(), Timestamp::now());
        let running = &mut locked(&self.activities).running;
        let number = running.keys().next_back().map_or(0, |last| last + 1);
        running.insert(number, RunningCommand { command, purpose, place, started });
        Shown(self, number)
    }

    pub(crate) fn take_runs(&self) -> BTreeMap<String, u64> {
        std::mem::take(&mut locked(&self.runs))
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
    pub running: Vec<RunningCommand>,
    /// What the run has used, counting the workers that have not ended.
    #[serde(serialize_with = "priced")]
    #[schemars(with = "Priced")]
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
    #[serde(serialize_with = "priced")]
    #[schemars(with = "Priced")]
    pub usage: Usage,
}

impl Activities {
    pub fn running(&self) -> impl Iterator<Item = &RunningCommand> {
        self.running.values()
    }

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
        let unrecorded: Usage = state.worklist.active().map(|it| self.unrecorded(it)).sum();
        LiveStatus {
            slots,
            running: self.running().cloned().collect(),
            usage: state.usage + unrecorded,
        }
    }

    fn doing(&self, progress: &PacketProgress) -> &str {
        match progress.phase {
            Phase::Integrating => "in the merge queue",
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
