//! Notices that a node which keeps announcing itself is not going to answer an order.
//!
//! Only its announcements are evidence. So no time counts in which it, the server or we were away.

use std::time::{Duration, Instant};

use dualloop_core::text::duration::format_duration;

use super::link::ACK_WAIT;
use super::wire::{Address, Announcement, ProjectSpec};

/// A longer gap between two announcements is silence, which the roster judges.
const LONGEST_GAP: Duration = Duration::from_secs(2);
/// Git's share of an order has no limit of its own, and gets so many times `lost_after`.
const GIT_PATIENCE: u32 = 10;

pub(super) struct Watchdog {
    order: String,
    heard: Option<Instant>,
    /// For how long the node has announced itself without the order in hand.
    neglect: Duration,
    /// The same over all such spells, since a node drops an order whose answer it cannot store.
    all_neglect: Duration,
    most_neglect: Duration,
    most_standstill: Duration,
}

impl Watchdog {
    pub(super) fn new(address: &Address, conditions: &ProjectSpec, lost_after: Duration) -> Self {
        // `setup` runs twice if kept work breaks it, and a check may follow.
        let commands = 2 * conditions.setup.len() as u32 + 1;
        let for_commands = conditions.check_timeout.saturating_mul(commands);
        Self {
            order: address.to_string(),
            heard: None,
            neglect: Duration::ZERO,
            all_neglect: Duration::ZERO,
            // A node that was started again gets its orders only when they are delivered again.
            most_neglect: lost_after.saturating_add(ACK_WAIT * 2),
            most_standstill: for_commands.saturating_add(lost_after.saturating_mul(GIT_PATIENCE)),
        }
    }

    pub(super) fn neglect(&self) -> Duration {
        self.neglect
    }

    /// Takes in the node's latest announcement, and says what is wrong once it is time to give up.
    pub(super) fn judge(&mut self, latest: &Announcement, heard: Instant) -> Option<String> {
        let gap = self.heard.replace(heard).map_or(Duration::ZERO, |before| heard - before);
        if let Some(standstill) = latest.orders.get(&self.order) {
            self.neglect = Duration::ZERO;
            return (*standstill >= self.most_standstill).then(|| {
                format!("has been stuck in one step for {}", format_duration(self.most_standstill))
            });
        }
        self.neglect += gap.min(LONGEST_GAP);
        self.all_neglect += gap.min(LONGEST_GAP);
        (self.all_neglect >= self.most_neglect).then(|| {
            format!("has left an order untouched for {}", format_duration(self.most_neglect))
        })
    }
}
