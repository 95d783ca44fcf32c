//! The run's branch: what has landed and is not yet merged.

use jiff::Timestamp;

use crate::base::id::{ObjectId, PacketNumber};
use crate::run::event::{BranchEdit, Landing};

#[derive(Clone, Debug)]
pub struct Branch {
    pub name: String,
    /// The user's commit on which the run began.
    pub first_base: ObjectId,
    /// The user's commit on which the unmerged work is based.
    pub base: ObjectId,
    /// The unmerged packets, oldest first.
    pub landed: Vec<Landing>,
    /// The newest commit that the run made of a packet's work.
    pub last_own_commit: Option<ObjectId>,
    /// The user's version of the branch, with which `landed` begins.
    pub edit: Option<BranchEdit>,
    /// The commit at which the user left the branch. It is cleared when the run moves the branch
    /// again.
    pub seen: Option<ObjectId>,
    /// When the oldest of the unmerged packets landed.
    pub(crate) waits_since: Timestamp,
    /// How often the user has taken packets off it. A step that began before that is void.
    pub removals: u64,
}

impl Branch {
    pub(super) fn new(name: String, base: ObjectId) -> Self {
        Self {
            name,
            first_base: base.clone(),
            base,
            landed: Vec::new(),
            last_own_commit: None,
            edit: None,
            seen: None,
            waits_since: Timestamp::UNIX_EPOCH,
            removals: 0,
        }
    }

    pub fn tip(&self) -> &ObjectId {
        let ours = self.landed.last().filter(|landing| !self.is_in_edit(landing.packet));
        let users = self.edit.as_ref().map(|edit| &edit.tip);
        ours.map(|landing| &landing.commit).or(users).unwrap_or(&self.base)
    }

    /// Whether it holds anything that is not merged.
    pub fn has_work(&self) -> bool {
        !self.landed.is_empty() || self.edit.is_some()
    }

    pub fn is_in_edit(&self, packet: PacketNumber) -> bool {
        self.edit.iter().flat_map(|edit| &edit.packets).any(|landing| landing.packet == packet)
    }

    /// Removes a packet from the branch, and returns its position.
    pub(super) fn remove(&mut self, packet: PacketNumber) -> Option<usize> {
        let position = self.landed.iter().position(|landing| landing.packet == packet)?;
        self.landed.remove(position);
        if let Some(edit) = &mut self.edit {
            edit.packets.retain(|landing| landing.packet != packet);
        }
        Some(position)
    }
}
