//! Detects a node that keeps announcing itself but is not going to answer a request.
//!
//! Only the node's announcements are evidence, so time in which the node, the server or the
//! supervisor was offline does not count.

use std::time::{Duration, Instant};

use dualloop_core::text::duration::format_duration;

use super::link::ACK_WAIT;
use super::wire::{Address, Announcement, ProjectSpec};

/// The most time that one gap between announcements counts for. A longer gap is silence, which
/// `NodeList` handles.
const MAX_GAP: Duration = Duration::from_secs(2);
/// The time allowed for a request's git commands, as a multiple of `lost_after`. They have no
/// timeout of their own.
const GIT_TIMEOUT_FACTOR: u32 = 10;

pub(super) struct Watchdog {
    address: String,
    announced_at: Option<Instant>,
    /// How long the node has been announcing itself without listing the request as active.
    inactive_time: Duration,
    /// The sum of all such periods, since a node drops a request whose answer it cannot store.
    total_inactive_time: Duration,
    max_inactive_time: Duration,
    max_stall_time: Duration,
}

impl Watchdog {
    pub(super) fn new(address: &Address, project_spec: &ProjectSpec, lost_after: Duration) -> Self {
        // `setup` runs twice if kept work breaks it, and a check may follow.
        let commands = 2 * project_spec.setup.len() as u32 + 1;
        let for_commands = project_spec.check_timeout.saturating_mul(commands);
        Self {
            address: address.to_string(),
            announced_at: None,
            inactive_time: Duration::ZERO,
            total_inactive_time: Duration::ZERO,
            // A restarted node gets its requests only when they are delivered again.
            max_inactive_time: lost_after.saturating_add(ACK_WAIT * 2),
            max_stall_time: for_commands
                .saturating_add(lost_after.saturating_mul(GIT_TIMEOUT_FACTOR)),
        }
    }

    pub(super) fn inactive_time(&self) -> Duration {
        self.inactive_time
    }

    /// Records the node's latest announcement. Returns what is wrong, once it is time to give up.
    pub(super) fn check(&mut self, latest: &Announcement, announced_at: Instant) -> Option<String> {
        let gap = self
            .announced_at
            .replace(announced_at)
            .map_or(Duration::ZERO, |before| announced_at - before);
        if let Some(stall_time) = latest.orders.get(&self.address) {
            self.inactive_time = Duration::ZERO;
            return (*stall_time >= self.max_stall_time).then(|| {
                format!("has been stuck in one step for {}", format_duration(self.max_stall_time))
            });
        }
        self.inactive_time += gap.min(MAX_GAP);
        self.total_inactive_time += gap.min(MAX_GAP);
        (self.total_inactive_time >= self.max_inactive_time).then(|| {
            format!("has left an order untouched for {}", format_duration(self.max_inactive_time))
        })
    }
}
