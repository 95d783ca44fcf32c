//! Tracks which nodes are present, by the supervisor's own clock.
//!
//! Silence counts only while we ourselves can reach the server. So no node is lost because the
//! server restarted, or because the supervisor's machine slept.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dualloop_core::base::node::{Node, NodeName};

use super::wire::Announcement;

/// The longest gap between two contacts with the server. After a longer one, we may have missed
/// announcements.
const MAX_GAP: Duration = Duration::from_secs(2);

pub(super) struct NodeList {
    /// Each node's latest announcement and when it came. `None` for a node that has left.
    announcements: BTreeMap<NodeName, Option<(Announcement, Instant)>>,
    lost_after: Duration,
    /// The start and the end of our latest unbroken contact with the server.
    contact: (Instant, Instant),
}

impl NodeList {
    pub(super) fn new(lost_after: Duration, now: Instant) -> Self {
        Self { announcements: BTreeMap::new(), lost_after, contact: (now, now) }
    }

    pub(super) fn record(&mut self, announcement: Announcement, now: Instant) {
        self.announcements.insert(announcement.node.name.clone(), Some((announcement, now)));
    }

    pub(super) fn record_departure(&mut self, node: NodeName) {
        self.announcements.insert(node, None);
    }

    /// Records that the server has just answered.
    pub(super) fn record_contact(&mut self, now: Instant) {
        if now.duration_since(self.contact.1) > MAX_GAP {
            // Nodes that were lost before the gap stay lost.
            let lost: Vec<_> =
                self.announcements.keys().filter(|n| self.is_lost(n)).cloned().collect();
            lost.into_iter().for_each(|node| self.record_departure(node));
            self.contact.0 = now;
        }
        self.contact.1 = now;
    }

    pub(super) fn out_of_contact(&self, now: Instant) -> Duration {
        now.duration_since(self.contact.1)
    }

    pub(super) fn silence(&self, node: &NodeName) -> Duration {
        let (began, latest) = self.contact;
        match self.announcements.get(node) {
            Some(Some((_, at))) => latest.duration_since(began.max(*at)),
            Some(None) => Duration::MAX,
            None => latest.duration_since(began),
        }
    }

    /// The node's latest announcement, and when it came.
    pub(super) fn latest(&self, node: &NodeName) -> Option<&(Announcement, Instant)> {
        self.announcements.get(node)?.as_ref()
    }

    fn is_lost(&self, node: &NodeName) -> bool {
        self.silence(node) >= self.lost_after
    }

    pub(super) fn nodes(&self, instance: &str) -> Vec<Node> {
        let present =
            self.announcements.values().flatten().filter(|(a, _)| !self.is_lost(&a.node.name));
        present.map(|(announcement, _)| announcement.as_seen_by(Some(instance))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn north() -> Announcement {
        serde_json::from_str(r#"{"name": "north", "version": "1"}"#).unwrap()
    }

    #[test]
    fn silence_counts_only_while_the_server_answers() {
        let (start, name) = (Instant::now(), north().node.name);
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut node_list = NodeList::new(Duration::from_secs(5), start);
        node_list.record(north(), start);
        (1..=4).chain(100..=104).for_each(|second| node_list.record_contact(at(second)));
        assert!(!node_list.is_lost(&name));
        node_list.record_contact(at(105));
        assert!(node_list.is_lost(&name));

        node_list.record_contact(at(200));
        assert_eq!(node_list.nodes("here"), []);
        node_list.record(north(), at(200));
        assert_eq!(node_list.nodes("here").len(), 1);
    }
}
