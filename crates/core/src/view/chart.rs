//! The data for a run's charts: the plan's graph, and the timeline of slot use.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::PacketView;
use crate::base::id::{PacketId, PacketNumber};
use crate::base::node::SlotId;
use crate::run::event::Ending;
use crate::run::state::{Attempt, PacketProgress, State};

/// One packet's place in the graph. Other packets are named by their position in the view.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Vertex {
    pub wave: usize,
    pub after: Vec<usize>,
    /// The packets that go first only because they share files with it.
    pub behind: Vec<usize>,
}

/// One call of an agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Span {
    pub packet: PacketId,
    #[serde(flatten)]
    pub call: Timing,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Timing {
    /// The packet's number, which identifies the call together with `label`. A packet that the
    /// planner rewrote has several numbers.
    pub number: PacketNumber,
    pub label: String,
    pub attempt: u32,
    pub review: bool,
    pub slot: SlotId,
    #[schemars(with = "String")]
    pub started: Timestamp,
    #[schemars(with = "Option<String>")]
    pub ended: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub judged: Option<Timestamp>,
    pub fate: SpanOutcome,
}

/// What has become of a call so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanOutcome {
    Working,
    Checking,
    Passed,
    Rejected,
    Asked,
    /// It was stopped or lost, through no fault of its own.
    Cut,
}

/// A vertex for each of the view's packets.
pub fn graph(state: &State, shown: &[PacketView]) -> Vec<Vertex> {
    let packets = shown.iter().filter_map(|view| state.worklist.find(view.id.as_str()));
    let places: BTreeMap<_, _> = packets.map(|progress| progress.number).zip(0..).collect();
    let (ownership, in_plan_order) = state.worklist.owners().map();
    let place_of = |&position: &usize| places.get(&in_plan_order[position]).copied();
    let mut graph: Vec<Vertex> = shown.iter().map(|_| Vertex::default()).collect();
    for (wave, members) in ownership.waves().into_iter().enumerate() {
        for member in members {
            let Some(place) = place_of(&member) else { continue };
            let after: Vec<_> = ownership.after(member).iter().filter_map(place_of).collect();
            let earlier = ownership.waits_for(member);
            let behind = earlier.iter().filter_map(place_of).filter(|it| !after.contains(it));
            graph[place] = Vertex { wave, behind: behind.collect(), after };
        }
    }
    // A packet that was split has no edges, and is drawn beside the first of its parts.
    for (&number, &place) in places.iter().rev() {
        let first = state.worklist[number].replacements.first();
        if let Some(&part) = first.and_then(|part| places.get(part)) {
            graph[place].wave = graph[part].wave;
        }
    }
    graph
}

/// Every call of the run, in the order in which they started.
pub fn timeline(state: &State) -> Vec<Span> {
    let spans = state.worklist.all().iter().flat_map(|progress: &PacketProgress| {
        progress.calls().map(|call| Span {
            packet: progress.packet.id.clone(),
            call: Timing::of(progress.number, call),
        })
    });
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by_key(|span| span.call.started);
    spans
}

impl Timing {
    pub(crate) fn of(number: PacketNumber, call: &Attempt) -> Self {
        Self {
            number,
            label: call.label(),
            attempt: call.number,
            review: call.review.is_some(),
            slot: call.dispatch.slot_id(),
            started: call.started,
            ended: call.ended,
            judged: call.judged,
            fate: SpanOutcome::of(call),
        }
    }
}

impl SpanOutcome {
    fn of(call: &Attempt) -> Self {
        let Some(worker_result) = &call.worker_result else { return Self::Working };
        let verdict = worker_result.report.findings.as_ref();
        match worker_result.ending {
            Ending::Blocked { .. } => Self::Asked,
            Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => Self::Cut,
            Ending::Broke => Self::Rejected,
            Ending::Claimed | Ending::ClaimedOnFullDisk => match (call.review, verdict) {
                (Some(_), Some(found)) if !found.iter().any(|it| it.rejects()) => Self::Passed,
                (Some(_), _) => Self::Rejected,
                (None, _) if call.is_rejected() => Self::Rejected,
                (None, _) if call.checked_work.is_some() && !call.is_unchecked => Self::Passed,
                (None, _) => Self::Checking,
            },
        }
    }
}
