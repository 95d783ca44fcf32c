//! The read model of one packet.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::next::grant_command;
use crate::base::agent::Usage;
use crate::base::finding::{Gate, Severity};
use crate::base::id::{ObjectId, PacketId, SlotNumber};
use crate::base::money::{Priced, priced};
use crate::base::node::NodeName;
use crate::plan::Allowance;
use crate::run::state::{Obstacle, PacketProgress, Phase, State};
use crate::text::{code, list_some, one_line};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PacketView {
    pub id: PacketId,
    /// The first line of its task.
    pub title: String,
    pub state: PacketState,
    /// The attempts that count. A question, an outage or an interruption adds only to `dispatches`.
    pub attempts: usize,
    /// All starts of a worker since it was last rewritten.
    pub dispatches: usize,
    /// Its commit, once it has landed.
    pub commit: Option<ObjectId>,
    /// Whether the run's target has that commit.
    pub merged: bool,
    /// Why it failed, was skipped or waits.
    pub reason: Option<String>,
    /// The files that its work changes beyond its own.
    pub took: Vec<String>,
    /// The address of its pull request.
    pub pull_request: Option<String>,
    /// The packets that the planner put in its place.
    pub replaced_by: Vec<PacketId>,
    /// The slot that it holds.
    pub slot: Option<SlotNumber>,
    /// Where its latest attempt ran, if not on the supervisor's machine.
    pub node: Option<NodeName>,
    /// Who made its latest attempt.
    pub agent: Option<String>,
    #[serde(flatten, serialize_with = "priced")]
    #[schemars(with = "Priced")]
    pub usage: Usage,
    /// What the gates found, in the attempts that `dispatches` counts.
    pub findings: Vec<FindingView>,
    /// Set if its work needs only an allowance, which `answer --grant` gives.
    pub offer: Option<OfferView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OfferView {
    /// The dispatch whose work would land.
    pub attempt: u32,
    pub allow: Vec<Allowance>,
    /// Its worker's account.
    pub summary: Option<String>,
    /// What needs the allowance, with the old and new lines.
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PacketState {
    /// It waits for its turn, or is with the planner or the council.
    Queued,
    /// A worker is on it.
    Implementing,
    /// The gates or a reviewer are judging it.
    PendingReview,
    /// It is in the merge queue, where its checks run in a clean checkout.
    Integrating,
    /// Only you can get it going.
    AwaitingInput,
    /// It has landed, or had nothing to land.
    Done,
    /// It was given up.
    Failed,
    /// It comes after one that will not land, or was replaced, dropped or taken out of the plan.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingView {
    /// The dispatch that it is about.
    pub attempt: u32,
    pub gate: Gate,
    pub severity: Severity,
    /// One sentence.
    pub message: String,
}

impl PacketView {
    pub fn new(state: &State, progress: &PacketProgress, now: Timestamp) -> Self {
        let parts =
            progress.replacements.iter().map(|&part| state.worklist[part].packet.id.clone());
        let replaced_by: Vec<_> = parts.collect();
        let (packet_state, reason) = match &progress.phase {
            _ if progress.dropped.is_some() => (PacketState::Skipped, progress.dropped.clone()),
            Phase::Landed { merged: false, .. }
                if state.pulls.merge_of(progress.number).is_some() =>
            {
                let reason = format!("Its pull request is merged. Pull {}.", state.target);
                (PacketState::Done, Some(reason))
            }
            Phase::Queued | Phase::Shelved => pending(state, progress, now),
            Phase::Working if progress.call().is_some_and(|call| call.review.is_some()) => {
                (PacketState::PendingReview, None)
            }
            Phase::Working => (PacketState::Implementing, None),
            Phase::Verifying | Phase::Returned => (PacketState::PendingReview, None),
            Phase::Integrating => (PacketState::Integrating, None),
            // A skill's question is answered by editing the skill, so there is no command to grant
            // what it needs.
            Phase::Waiting { question }
                if progress.needs.is_empty() || state.rules.follows_skill =>
            {
                (PacketState::AwaitingInput, Some(question.clone()))
            }
            Phase::Waiting { question } => {
                let asked = list_some(progress.needs.names().map(code), 50);
                let grant = grant_command(&progress.packet.id);
                (PacketState::AwaitingInput, Some(format!("{question} To grant {asked}: {grant}")))
            }
            Phase::Consulting { question } => {
                let asked = question.as_ref().map(|question| format!(" It asked: {question}"));
                let who =
                    progress.queries.first().map(|&query| state.worklist[query].packet.id.as_str());
                let reason = format!(
                    "It is with the {}.{}",
                    who.unwrap_or_default(),
                    asked.unwrap_or_default()
                );
                (PacketState::Queued, Some(reason))
            }
            Phase::Replaced => {
                let reason =
                    format!("The planner replaced it with {}.", list_some(&replaced_by, 20));
                (PacketState::Skipped, Some(reason))
            }
            Phase::Landed { .. } | Phase::Concluded => (PacketState::Done, None),
            Phase::Failed { reason } => (PacketState::Failed, Some(reason.clone())),
            Phase::Skipped { reason } => (PacketState::Skipped, Some(reason.clone())),
        };
        let findings = progress.attempts.iter().flat_map(|attempt| {
            attempt.findings.iter().map(|finding| FindingView {
                attempt: attempt.number,
                gate: finding.gate,
                severity: finding.severity,
                message: finding.message.clone(),
            })
        });
        let (commit, merged) = match &progress.phase {
            Phase::Landed { commit, merged } => (Some(commit.clone()), *merged),
            _ => (None, false),
        };
        Self {
            id: progress.packet.id.clone(),
            title: one_line(progress.packet.title(), 200),
            state: packet_state,
            attempts: progress.attempts.iter().filter(|attempt| attempt.counts()).count(),
            dispatches: progress.attempts.len(),
            commit,
            merged,
            reason,
            took: progress.taken().map(ToString::to_string).collect(),
            pull_request: state.pulls.of(progress.number).map(|pull| pull.url.clone()),
            replaced_by,
            slot: progress.slot.as_ref().map(|slot| slot.number),
            node: progress.call().and_then(|call| call.dispatch.node.clone()),
            agent: progress.latest().map(|attempt| attempt.dispatch.agent.to_string()),
            usage: progress.usage(),
            findings: findings.collect(),
            offer: progress.offer().filter(|_| !state.rules.follows_skill).map(|offer| OfferView {
                attempt: offer.attempt.number,
                summary: offer.attempt.summary().map(Into::into),
                details: offer.details(),
                allow: offer.allow,
            }),
        }
    }
}

/// Returns the state of a pending packet, and why it waits. It is `awaiting_input` if only the user
/// can unblock it.
fn pending(
    state: &State,
    progress: &PacketProgress,
    now: Timestamp,
) -> (PacketState, Option<String>) {
    let session = &state.session;
    if let Some(paths) = session.checkout.dirty.get(&progress.number) {
        let paths = list_some(paths, 5);
        let reason = format!("You have uncommitted changes to {paths}. Commit or stash them.");
        return (PacketState::AwaitingInput, Some(reason));
    }
    let ended_idle = session.outcome.is_some() && session.halt.is_none();
    let packet_state = if ended_idle { PacketState::AwaitingInput } else { PacketState::Queued };
    if let Some(PacketProgress { packet, .. }) = state.awaited_fixer(progress) {
        let reason = format!("It waits for `{}` to fix the project's checks.", packet.id);
        return (packet_state, Some(reason));
    }
    if let Some(Obstacle::Behind(other)) = state.worklist.obstacle(progress.number) {
        return (
            packet_state,
            Some(format!("It waits for `{}`.", state.worklist[other].packet.id)),
        );
    }
    match state.pause(progress, now) {
        Some(pause) if pause.until.is_some() => (PacketState::Queued, Some(pause.to_string())),
        Some(pause) => (PacketState::AwaitingInput, Some(pause.to_string())),
        None => (PacketState::Queued, session.halt.as_ref().map(|_| "The run ended first.".into())),
    }
}

impl std::fmt::Display for PacketState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Implementing => "implementing",
            Self::PendingReview => "pending_review",
            Self::Integrating => "integrating",
            Self::AwaitingInput => "awaiting_input",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}
