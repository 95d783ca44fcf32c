//! The issue that a packet answers.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::commit::task_digest;
use crate::id::{ObjectId, digest};
use crate::state::{Phase, Progress, State};
use crate::text::shorten;

/// An issue of the checkout's own repository, written as `#12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Issue(pub NonZeroU64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not an issue of this repository; write its number, as in \"#12\"", shorten(.0, 60))]
pub struct InvalidIssue(String);

impl FromStr for Issue {
    type Err = InvalidIssue;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_prefix('#').unwrap_or(text).parse();
        number.map(Self).map_err(|_| InvalidIssue(text.to_owned()))
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// An issue whose packets have all landed.
#[derive(Debug)]
pub struct Solved {
    pub issue: Issue,
    pub commits: Vec<ObjectId>,
    pub is_merged: bool,
    /// The same in every run of these packets, wherever their commits have moved.
    pub digest: String,
}

impl Solved {
    pub fn comment(&self) -> String {
        let commits: Vec<_> = self.commits.iter().map(ObjectId::as_str).collect();
        format!("Done in {}.", commits.join(", "))
    }
}

fn packets_by_issue(state: &State) -> BTreeMap<Issue, Vec<&Progress>> {
    let mut packets: BTreeMap<Issue, Vec<&Progress>> = BTreeMap::new();
    for progress in state.worklist.planned().filter(|progress| !progress.retired) {
        if let Some(issue) = progress.packet.issue {
            packets.entry(issue).or_default().push(progress);
        }
    }
    packets
}

fn digest_of(packets: &[&Progress]) -> String {
    let mut tasks: Vec<_> = packets.iter().map(|progress| task_digest(&progress.packet)).collect();
    tasks.sort();
    digest(tasks.concat())
}

/// Each issue of the plan, with the digest that it has once it is [`Solved`].
pub fn planned_issues(state: &State) -> Vec<(Issue, String)> {
    packets_by_issue(state)
        .into_iter()
        .map(|(issue, packets)| (issue, digest_of(&packets)))
        .collect()
}

/// A packet that was replaced keeps its issue, and its heir answers for it.
pub fn solved(state: &State) -> Vec<Solved> {
    let solve = |(issue, packets): (Issue, Vec<&Progress>)| {
        let (mut commits, mut is_merged) = (Vec::new(), true);
        for progress in &packets {
            let Phase::Landed { commit, merged } = &state.worklist.heir(progress.number).phase
            else {
                return None;
            };
            commits.push(commit.clone());
            is_merged &= merged;
        }
        Some(Solved { issue, commits, is_merged, digest: digest_of(&packets) })
    };
    packets_by_issue(state).into_iter().filter_map(solve).collect()
}
