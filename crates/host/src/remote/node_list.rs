//! Which nodes are there, by the supervisor's own clock.
//!
//! Silence counts only while we ourselves can reach the server. So no node is lost because the
//! server restarted, or because the supervisor's machine slept.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dualloop_core::base::node::{Node, NodeName};

use super::wire::Announcement;

/// With longer between two contacts, we may have missed what the nodes said.
const LONGEST_GAP: Duration = Duration::from_secs(2);

pub(super) struct NodeList {
    /// `None` for a node that has said goodbye.
    heard: BTreeMap<NodeName, Option<(Announcement, Instant)>>,
    lost_after: Duration,
    /// The start and the end of our latest unbroken contact with the server.
    contact: (Instant, Instant),
}

impl NodeList {
    pub(super) fn new(lost_after: Duration, now: Instant) -> Self {
        Self { heard: BTreeMap::new(), lost_after, contact: (now, now) }
    }

    pub(super) fn hear(&mut self, announcement: Announcement, now: Instant) {
        self.heard.insert(announcement.node.name.clone(), Some((announcement, now)));
    }

    pub(super) fn hear_goodbye(&mut self, node: NodeName) {
        self.heard.insert(node, None);
    }

    /// The server has just answered.
    pub(super) fn touch(&mut self, now: Instant) {
        if now.duration_since(self.contact.1) > LONGEST_GAP {
            // Those that were lost before stay so.
            let lost: Vec<_> = self.heard.keys().filter(|n| self.is_lost(n)).cloned().collect();
            lost.into_iter().for_each(|node| self.hear_goodbye(node));
            self.contact.0 = now;
        }
        self.contact.1 = now;
    }

    pub(super) fn out_of_contact(&self, now: Instant) -> Duration {
        now.duration_since(self.contact.1)
    }

    pub(super) fn silence(&self, node: &NodeName) -> Duration {
        let (began, latest) = self.contact;
        match self.heard.get(node) {
            Some(Some((_, heard))) => latest.duration_since(began.max(*heard)),
            Some(None) => Duration::MAX,
            None => latest.duration_since(began),
        }
    }

    /// Its latest announcement, and when that came.
    pub(super) fn latest(&self, node: &NodeName) -> Option<&(Announcement, Instant)> {
        self.heard.get(node)?.as_ref()
    }

    fn is_lost(&self, node: &NodeName) -> bool {
        self.silence(node) >= self.lost_after
    }

    pub(super) fn nodes(&self, instance: &str) -> Vec<Node> {
        let present = self.heard.values().flatten().filter(|(a, _)| !self.is_lost(&a.node.name));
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
        node_list.hear(north(), start);
        (1..=4).chain(100..=104).for_each(|second| node_list.touch(at(second)));
        assert!(!node_list.is_lost(&name));
        node_list.touch(at(105));
        assert!(node_list.is_lost(&name));

        node_list.touch(at(200));
        assert_eq!(node_list.nodes("here"), []);
        node_list.hear(north(), at(200));
        assert_eq!(node_list.nodes("here").len(), 1);
    }
}
