//! The issues that a run has solved.

use std::collections::BTreeMap;

use crate::base::id::{ObjectId, digest};
use crate::base::issue::Issue;
use crate::commit::task_digest;
use crate::run::state::{PacketProgress, Phase, State};

/// An issue whose packets have all landed.
#[derive(Debug)]
pub struct Solved {
    pub issue: Issue,
    pub commits: Vec<ObjectId>,
    pub is_merged: bool,
    /// Identifies the packets' tasks. It is the same in every run of them, even if their commits
    /// are rewritten.
    pub digest: String,
}

impl Solved {
    pub fn comment(&self) -> String {
        let commits: Vec<_> = self.commits.iter().map(ObjectId::as_str).collect();
        format!("Done in {}.", commits.join(", "))
    }
}

fn packets_by_issue(state: &State) -> BTreeMap<Issue, Vec<&PacketProgress>> {
    let mut packets: BTreeMap<Issue, Vec<&PacketProgress>> = BTreeMap::new();
    for progress in state.worklist.planned().filter(|progress| !progress.retired) {
        if let Some(issue) = progress.packet.issue {
            packets.entry(issue).or_default().push(progress);
        }
    }
    packets
}

fn digest_of(packets: &[&PacketProgress]) -> String {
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

/// Returns the issues whose packets have all landed. A replaced packet keeps its issue, and counts
/// as landed once its final replacement has.
pub fn solved(state: &State) -> Vec<Solved> {
    let solve = |(issue, packets): (Issue, Vec<&PacketProgress>)| {
        let (mut commits, mut is_merged) = (Vec::new(), true);
        for progress in &packets {
            let Phase::Landed { commit, merged } =
                &state.worklist.final_replacement(progress.number).phase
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
