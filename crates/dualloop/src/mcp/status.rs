//! A run's view, shortened for a model: what needs attention comes first, and the rest is counted.

use std::collections::BTreeMap;

use dualloop_core::action::ActionState;
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::text::{count, shorten};
use dualloop_core::view::summary::headline;
use dualloop_core::view::{PacketState, PacketView, RunState, RunView};
use serde::Serialize;

use super::{ToolResult, page};

const REASON_CHARS: usize = 1_000;
const NOTE_CHARS: usize = 300;
const NOTES: usize = 5;
/// The space for packets. The rest of the page is for the run's own fields.
const PACKET_BYTES: usize = page::BYTES / 2;

#[derive(Serialize)]
struct Status<'a> {
    run: Option<&'a RunId>,
    state: Option<RunState>,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    counts: BTreeMap<String, usize>,
    packets: Vec<Packet<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_out: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    actions_only_the_user_may_approve: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed_actions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    next: Vec<String>,
}

#[derive(Serialize)]
struct Packet<'a> {
    id: &'a PacketId,
    title: &'a str,
    state: PacketState,
    attempts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    merged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// Renders the view as JSON, with the packets from `offset` on.
pub fn describe(view: &RunView, offset: usize) -> ToolResult {
    let mut counts = BTreeMap::new();
    for packet in &view.packets {
        *counts.entry(packet.state.to_string()).or_default() += 1;
    }
    let packets = page_of_packets(view, offset);
    let next_offset = offset.saturating_add(packets.len());
    let left_out = (next_offset < view.packets.len()).then(|| {
        let more = count(view.packets.len() - next_offset, "more packet");
        format!("{more}, none more urgent than these. Call again with offset {next_offset}.")
    });
    let escalations = view.escalations.iter().map(|escalation| format!("Escalated: {escalation}"));
    let actions = |state| {
        let latest_first = view.actions.iter().rev().filter(|action| action.state == state);
        first_few(latest_first.map(|it| {
            let reason = it.reason.as_deref().unwrap_or_default();
            format!("{} {}, requested by {}. {reason}", it.id, it.name, it.requested_by)
        }))
    };
    let steps = view.next.iter().filter(|step| !is_user_only(&step.command));
    let status = Status {
        run: view.run.as_ref(),
        state: view.state,
        summary: view.run.as_ref().map_or("Nothing has been run here.".into(), |_| headline(view)),
        reason: view.reason.as_deref().map(|reason| shorten(reason, REASON_CHARS)),
        cost_usd: view.usage.cost_usd,
        counts,
        packets,
        left_out,
        notices: first_few(escalations.chain(view.notices.iter().rev().cloned())),
        actions_only_the_user_may_approve: actions(ActionState::Pending),
        failed_actions: actions(ActionState::Failed),
        next: first_few(steps.map(|step| format!("{}: {}", step.command, step.purpose))),
    };
    serde_json::to_string(&status).map_err(|error| error.to_string())
}

fn page_of_packets(view: &RunView, offset: usize) -> Vec<Packet<'_>> {
    let mut all: Vec<_> = view.packets.iter().collect();
    all.sort_by_key(|packet| rank(packet));
    let mut used = 0;
    let begins_on_this_page = |packet: &Packet| {
        let begins = used;
        used += serde_json::to_string(packet).map_or(0, |json| json.len());
        begins < PACKET_BYTES
    };
    all.into_iter().skip(offset).map(Packet::new).take_while(begins_on_this_page).collect()
}

fn rank(packet: &PacketView) -> u8 {
    match packet.state {
        PacketState::AwaitingInput if packet.dispatches > 0 => 0,
        PacketState::Failed => 1,
        // Most of these are only blocked by another packet.
        PacketState::AwaitingInput => 2,
        PacketState::Implementing | PacketState::PendingReview | PacketState::Integrating => 3,
        PacketState::Queued | PacketState::Skipped => 4,
        PacketState::Done => 5,
    }
}

fn is_user_only(command: &str) -> bool {
    matches!(command, "dualloop approve" | "dualloop bridge")
}

fn first_few(mut notes: impl Iterator<Item = String>) -> Vec<String> {
    let mut few: Vec<_> = notes.by_ref().take(NOTES).map(|it| shorten(&it, NOTE_CHARS)).collect();
    let more = notes.count();
    few.extend((more > 0).then(|| format!("and {more} more, which `dualloop status` prints")));
    few
}

impl<'a> Packet<'a> {
    fn new(packet: &'a PacketView) -> Self {
        let abridge = |reason: &String| match shorten(reason, REASON_CHARS) {
            short if short == *reason => short,
            short => short + " [`show` has all of it]",
        };
        Self {
            id: &packet.id,
            title: &packet.title,
            state: packet.state,
            attempts: packet.attempts,
            commit: packet.commit.as_ref().map(|commit| commit.short()),
            merged: packet.merged,
            reason: packet.reason.as_ref().map(abridge),
        }
    }
}
