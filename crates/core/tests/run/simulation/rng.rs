//! A seeded random number generator, and the random plans and settings that it makes.

use dualloop_core::plan::Packet;
use dualloop_core::result::WorkerReport;
use dualloop_core::run::event::Policy;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::harness::{packet, policy};

pub const FILES: [&str; 6] = ["a.txt", "b.txt", "c.txt", "src/x.rs", "src/y.rs", "docs/z.md"];
const PATTERNS: [&str; 9] =
    ["a.txt", "b.txt", "c.txt", "src/x.rs", "src/y.rs", "docs/z.md", "docs", "src/*.rs", "*.txt"];

/// Which of [`FILES`] the packet owns, worked out without the core's globs.
pub fn owned(packet: &Packet) -> impl Iterator<Item = &'static str> {
    let patterns: Vec<_> = packet.files.patterns().iter().map(ToString::to_string).collect();
    FILES.into_iter().filter(move |file| {
        patterns.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => file.starts_with(start) && file.ends_with(end),
            None => file.starts_with(pattern),
        })
    })
}

pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn pattern(&mut self) -> &'static str {
        self.pick(&PATTERNS)
    }

    /// Makes a random plan. Ids come from a small set, so a second plan is an edit of the first.
    pub fn packets(&mut self) -> Vec<Packet> {
        let mut packets: Vec<Packet> = Vec::new();
        for index in 0..8 {
            if index > 0 && self.one_in(4) {
                continue;
            }
            let files: Vec<_> = (0..=self.below(2)).map(|_| self.pattern()).collect();
            let mut new = packet(&format!("p{index}"), &files, &[]);
            new.sweep = self.one_in(10);
            let needed = packets.iter().filter(|old| (new.sweep || !old.sweep) && self.one_in(6));
            new.after = needed.map(|old| old.id.clone()).collect();
            if self.one_in(3) {
                new.criteria = vec!["It reads well.".into()];
            }
            if self.one_in(5) {
                new.agent = vec!["small".parse().unwrap(), "large:x".parse().unwrap()];
            }
            // Sometimes it is listed before the packets that it comes after.
            let position = if self.one_in(6) { 0 } else { packets.len() };
            packets.insert(position, new);
        }
        packets
    }

    /// Makes a planner's result, which may be invalid. `serial` keeps new ids unique.
    pub fn proposal(&mut self, serial: usize) -> WorkerReport {
        let mut part = |index: usize| {
            let after = self.one_in(4).then(|| format!("p{}", self.below(8)));
            json!({"id": format!("r{serial}-{index}"), "task": "Part", "files": self.pattern(), "after": after})
        };
        let mut packets: Vec<_> = (0..3).map(&mut part).collect();
        packets.truncate(self.below(4));
        let files = self.one_in(3).then(|| self.pattern());
        WorkerReport::parse(
            &json!({"summary": "So.", "packets": packets, "files": files}).to_string(),
        )
        .unwrap()
    }

    pub fn policy(&mut self, now: Timestamp) -> Policy {
        Policy {
            merge: !self.one_in(6),
            budget_usd: self.one_in(3).then(|| self.below(16) as f64 / 2.0),
            smallest_caps: self.one_in(2).then(|| ("small".into(), 0.1)).into_iter().collect(),
            deadline: self.one_in(8).then(|| now + SignedDuration::from_secs(20)),
            checkouts: self.pick(&[1, 2, 5]),
            baseline_first: self.one_in(2),
            planner: self.one_in(2).then(|| "large:x".parse().unwrap()).into_iter().collect(),
            council: ["small", "large"][..self.below(3)].iter().flat_map(|a| a.parse()).collect(),
            core: vec!["docs".parse().unwrap()],
            ..policy(self.pick(&[1, 2, 3, 5]), self.pick(&[1, 2, 3]))
        }
    }
}
