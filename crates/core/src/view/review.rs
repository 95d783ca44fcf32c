//! What the user needs in order to review a packet or a whole run: the evidence, and what each
//! decision would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{self, Fact};
use crate::base::id::{PacketId, PacketNumber};
use crate::base::path::RepoPath;
use crate::run::event::Request;
use crate::run::state::{PacketProgress, State};
use crate::text::{code, count, list_some, one_line};

/// The most packets whose evidence stands beside a whole run's diff.
const MAX_ACCOUNTS: usize = 30;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Review {
    pub accounts: Vec<Account>,
    /// How many more packets are in the diff.
    pub left_out: usize,
    pub decisions: Vec<Decision>,
    /// The packets in the diff that can be sent back.
    pub revisable: Vec<Revisable>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Account {
    pub id: PacketId,
    pub evidence: Vec<Fact>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Revisable {
    pub id: PacketId,
    pub files: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Decision {
    pub verb: Verb,
    /// The packets to name to the command, so that it acts on nothing that was not shown.
    pub ids: Vec<PacketId>,
    /// What it would do, in a sentence.
    pub effect: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Merge,
    Drop,
    Restore,
    Undo,
    Discard,
}

/// A comment on one line of a diff.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineComment {
    path: String,
    line: u32,
    /// Whether the change removes that line. Its number is then the old file's.
    is_removed: bool,
    code: String,
    text: String,
}

impl Review {
    pub fn of_packet(state: &State, progress: &PacketProgress) -> Self {
        let (number, target) = (progress.number, &state.target);
        let others = |all: Vec<PacketNumber>, relation: &str| {
            let others = all.into_iter().filter(|other| *other != number);
            match list_some(ids(state, others).iter().map(|id| code(id.as_str())), 5) {
                names if names.is_empty() => names,
                names => format!(", with {relation}: {names}"),
            }
        };
        let is_on_branch = state.branch.landed.iter().any(|landing| landing.packet == number);
        let can_merge = is_on_branch && state.branch.edit.is_none() && !state.is_discarded;
        let merge = can_merge.then(|| {
            let with = others(state.with_foundations(&[number]), "what it builds on");
            (Verb::Merge, format!("Checks it again, and merges it into {target}{with}."))
        });
        let drop = state.accepts(number, &Request::Drop).then(|| {
            let with = others(Vec::from_iter(state.with_dependents(number)), "what builds on it");
            (Verb::Drop, format!("Takes it out of the run{with}. The work is kept."))
        });
        let restore = (progress.dropped.is_some() && state.accepts(number, &Request::Retry))
            .then(|| (Verb::Restore, "Brings it back into the run.".to_owned()));
        let undo = progress.is_merged().then(|| {
            (
                Verb::Undo,
                format!("Reverts it on {target}, if the project's checks pass without it."),
            )
        });
        let own = [merge, drop, restore].map(|it| it.filter(|_| !state.rules.is_scheduled));
        let decisions = own.into_iter().chain([undo]).flatten();
        let decide = |(verb, effect)| Decision { verb, ids: ids(state, [number]), effect };
        Self::new(state, &[progress], decisions.map(decide).collect())
    }

    /// The review of what a merge would bring or, if that is nothing, of what has been merged.
    pub fn of_run(state: &State) -> Self {
        if !state.branch.has_work() {
            let merged: Vec<_> = state.worklist.planned().filter(|it| it.is_merged()).collect();
            return Self::new(state, &merged, Vec::new());
        }
        let landed = || state.branch.landed.iter().map(|landing| landing.packet);
        let (packets, target) = (count(landed().count(), "packet"), &state.target);
        let merge = Decision {
            verb: Verb::Merge,
            ids: ids(state, landed()),
            effect: format!("Checks {packets} again, for a merge into {target}."),
        };
        let effect = "Closes the run for good, and merges nothing more of it.".into();
        let mut decisions = vec![merge, Decision { verb: Verb::Discard, ids: Vec::new(), effect }];
        decisions.retain(|_| !(state.is_discarded || state.rules.is_scheduled));
        Self::new(state, &Vec::from_iter(landed().map(|it| &state.worklist[it])), decisions)
    }

    fn new(state: &State, packets: &[&PacketProgress], decisions: Vec<Decision>) -> Self {
        let landed = packets.iter().filter(|it| it.phase.is_landed());
        let account = |progress: &&PacketProgress| Account {
            id: progress.packet.id.clone(),
            evidence: evidence::sentences(progress).into_iter().map(Fact::new).collect(),
        };
        // `revise` has the last word. Asking it here for each packet would take quadratic time.
        let can_revise = |it: &&&PacketProgress| match packets {
            [_] => state.accepts(it.number, &Request::Revise { text: String::new() }),
            _ => !(it.is_merged() || state.is_discarded),
        };
        let revisable = packets.iter().filter(|_| !state.rules.follows_skill).filter(can_revise);
        let revisable = revisable.map(|progress| Revisable {
            id: progress.packet.id.clone(),
            files: progress.changed.iter().map(RepoPath::to_string).collect(),
        });
        Self {
            accounts: landed.clone().take(MAX_ACCOUNTS).map(account).collect(),
            left_out: landed.count().saturating_sub(MAX_ACCOUNTS),
            revisable: revisable.collect(),
            decisions,
        }
    }
}

fn ids(state: &State, packets: impl IntoIterator<Item = PacketNumber>) -> Vec<PacketId> {
    packets.into_iter().map(|packet| state.worklist[packet].packet.id.clone()).collect()
}

/// The text of one `revise`: the general remark, and then each comment with the line that it is on.
pub fn revision(remark: &str, comments: &[LineComment]) -> String {
    let comments =
        comments.iter().map(|LineComment { path, line, is_removed, code: quoted, text }| {
            let place = if *is_removed { "removed line" } else { "line" };
            let quoted = match one_line(quoted, 200) {
                blank if blank.is_empty() => blank,
                quoted => format!(", {}", code(&quoted)),
            };
            format!("In {}, on {place} {line}{quoted}:\n{}", code(path), text.trim())
        });
    let remark = Some(remark.trim().to_owned()).filter(|remark| !remark.is_empty());
    remark.into_iter().chain(comments).collect::<Vec<_>>().join("\n\n")
}
