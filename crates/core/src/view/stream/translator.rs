//! Translates the journal's events into the public format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{CallView, EndingView, ReplanView, StreamItem, StreamLine};
use crate::base::finding::Finding;
use crate::base::id::{ObjectId, PacketNumber, RunId};
use crate::run::event::{self, Bookkeeping, Contents, Event, WorkerResult};
use crate::run::state::{PacketProgress, State};
use crate::view::{FindingView, PacketState, PacketView};

/// Follows one command through its sessions: perhaps a planner's, and then the run's.
#[derive(Debug, Default)]
pub struct Translator {
    run: Option<RunId>,
    reported: BTreeMap<PacketNumber, PacketStatus>,
    /// The packets that may have changed without an entry in the worklist's edits.
    maybe_changed: BTreeSet<PacketNumber>,
    /// The packets that the user's uncommitted files blocked at the latest inspection.
    blocked: Vec<PacketNumber>,
    edits_seen: usize,
}

/// A packet's state and commit, and whether it is merged.
type PacketStatus = (PacketState, Option<ObjectId>, bool);

const QUEUED: PacketStatus = (PacketState::Queued, None, false);

impl Translator {
    /// The run, once it has started.
    pub fn run(&self) -> Option<&RunId> {
        self.run.as_ref()
    }

    pub fn line(&self, item: StreamItem, time: Timestamp) -> StreamLine {
        StreamLine { time, run: self.run.clone(), item }
    }

    /// Begins to report on this run.
    pub fn join(&mut self, state: &State, now: Timestamp) -> Vec<StreamLine> {
        self.run = Some(state.run.clone());
        self.mark_all_changed(state);
        vec![self.line(run_started(state), now)]
    }

    /// Returns the lines for an event, which must already be applied to the state.
    pub fn translate(&mut self, state: &State, event: &Event, now: Timestamp) -> Vec<StreamLine> {
        let mut lines = Vec::new();
        if self.run.is_none() && state.worklist.planned().next().is_some() {
            // A session that opens halted only tidies up after some earlier run.
            if state.session.halt.is_some() {
                return Vec::new();
            }
            lines = self.join(state, now);
        }
        lines.extend(items_for(state, event).into_iter().map(|item| self.line(item, now)));
        if let Event::CheckoutInspected { dirty, .. } = event {
            self.maybe_changed.extend(self.blocked.drain(..).chain(dirty.keys().copied()));
            self.blocked.extend(dirty.keys());
        } else if let Event::SessionClosed { .. } = event {
            // A packet that never started may turn out, at the end, to wait for the user.
            self.mark_all_changed(state);
            lines.extend(self.translate_changes(state, now));
        }
        lines
    }

    /// Returns a line for each packet whose state has changed. Call it once a turn's decisions are
    /// made, since until then packets pass through states that mean nothing to the user.
    pub fn translate_changes(&mut self, state: &State, now: Timestamp) -> Vec<StreamLine> {
        let mut packets = std::mem::take(&mut self.maybe_changed);
        if self.run.as_ref() != Some(&state.run) {
            return Vec::new();
        }
        let edits = state.worklist.edits();
        packets.extend(edits.get(self.edits_seen..).unwrap_or_default());
        self.edits_seen = edits.len();
        let to_line = |packet| {
            let item = self.change(state, &state.worklist[packet], now)?;
            Some(self.line(item, now))
        };
        packets.into_iter().filter_map(to_line).collect()
    }

    fn mark_all_changed(&mut self, state: &State) {
        self.maybe_changed = state.worklist.planned().map(|progress| progress.number).collect();
        self.edits_seen = state.worklist.edits().len();
    }

    fn change(
        &mut self,
        run: &State,
        progress: &PacketProgress,
        now: Timestamp,
    ) -> Option<StreamItem> {
        if progress.query.is_some() || !holds_its_id(run, progress) {
            return None;
        }
        let PacketView { id, state, reason, commit, merged, .. } =
            PacketView::new(run, progress, now);
        let status = (state, commit.clone(), merged);
        let before = self.reported.insert(progress.number, status.clone()).unwrap_or(QUEUED);
        let changed = StreamItem::PacketChanged { packet: id, state, reason, commit, merged };
        (before != status).then_some(changed)
    }
}

/// Whether the packet still has its id. An edited plan or a planner may have given it to another.
fn holds_its_id(state: &State, progress: &PacketProgress) -> bool {
    let holder = state.worklist.find(progress.packet.id.as_str());
    holder.is_none_or(|holder| holder.number == progress.number)
}

fn run_started(state: &State) -> StreamItem {
    let packets = state.worklist.planned().filter(|progress| holds_its_id(state, progress));
    StreamItem::RunStarted {
        resumed: state.session.number > 1,
        plan: state.source.clone(),
        branch: state.branch.name.clone(),
        target: state.target.to_string(),
        packets: packets.map(|progress| progress.packet.id.clone()).collect(),
    }
}

fn items_for(state: &State, event: &Event) -> Vec<StreamItem> {
    let merged = |commit: &ObjectId| StreamItem::Merged {
        target: state.target.to_string(),
        commit: commit.clone(),
    };
    match event {
        Event::AttemptStarted { packet, .. } => {
            Vec::from_iter(call(state, *packet).map(|call| StreamItem::AttemptStarted { call }))
        }
        Event::WorkerEnded { packet, worker_result } => {
            let ended = call(state, *packet).map(|call| attempt_ended(call, worker_result));
            let verdict = worker_result.report.findings.as_deref().unwrap_or_default();
            ended.into_iter().chain(finding_items(&state.worklist[*packet], verdict)).collect()
        }
        Event::GatesRan { packet, findings, .. } | Event::Rejected { packet, findings, .. } => {
            finding_items(&state.worklist[*packet], findings)
        }
        Event::Replanned { packet, remedy } => vec![replanned(&state.worklist[*packet], remedy)],
        Event::Merged { contents: Contents::Branch, commit } => vec![merged(commit)],
        Event::PartMerged { commits } => {
            Vec::from_iter(commits.last().map(|it| merged(&it.commit)))
        }
        Event::Added { packets, .. } | Event::PlanExtended { packets } => {
            vec![StreamItem::PacketsAdded {
                packets: packets.iter().map(|it| it.id.clone()).collect(),
            }]
        }
        Event::BookkeepingDone { update: bookkeeping } => {
            let commit = match bookkeeping {
                Bookkeeping::Tick(tick) => &tick.commit,
                Bookkeeping::Lessons(update) => &update.commit,
            };
            // A tick that went with the branch was reported with it.
            commit.iter().filter(|it| **it != state.branch.base).map(merged).collect()
        }
        Event::Paused { pause, .. } => vec![StreamItem::Notice { message: pause.to_string() }],
        Event::Noticed { notice: message }
        | Event::PartFailed { reason: message }
        | Event::Unplaced { reason: message, .. }
        | Event::MergeRefused { reason: message, .. } => {
            vec![StreamItem::Notice { message: message.clone() }]
        }
        // These are private. Their effect on a packet is reported as `packet_changed`.
        Event::PlanFrozen { .. }
        | Event::Planned { .. }
        | Event::TasksEdited { .. }
        | Event::AgentsFound { .. }
        | Event::MergeRequested { .. }
        | Event::Discarded
        | Event::Split { .. }
        | Event::PullSeen(_)
        | Event::FeedbackReceived { .. }
        | Event::FoundMerged { .. }
        | Event::Withdrawn { .. }
        | Event::BranchEdited { .. }
        | Event::Inherited { .. }
        | Event::SessionOpened { .. }
        | Event::Halted { .. }
        | Event::SessionClosed { .. }
        | Event::CheckoutInspected { .. }
        | Event::NodesSeen { .. }
        | Event::Baselined { .. }
        | Event::Assigned { .. }
        | Event::Asked { .. }
        | Event::Consulted { .. }
        | Event::Advised { .. }
        | Event::Concluded { .. }
        | Event::Requeued { .. }
        | Event::Failed { .. }
        | Event::Skipped { .. }
        | Event::Requested { .. }
        | Event::Retried { .. }
        | Event::Timed { .. }
        | Event::Checked { .. }
        | Event::CandidateStacked(_)
        | Event::Cleared { .. }
        | Event::Landed { .. }
        | Event::BatchFailed { .. }
        | Event::Shelved { .. }
        | Event::Unshelved { .. }
        | Event::Following { .. }
        | Event::Rebuilt { .. }
        | Event::CandidateQueued { .. }
        | Event::CandidateVerified { .. }
        | Event::BranchRenamed { .. }
        | Event::MergeBegan { .. }
        | Event::Merged { .. }
        | Event::MergeOvertaken { .. }
        | Event::LessonsDue => Vec::new(),
    }
}

fn replanned(progress: &PacketProgress, remedy: &event::ReplanOutcome) -> StreamItem {
    let (remedy, packets) = match remedy {
        event::ReplanOutcome::Answer { .. } => (ReplanView::Answered, &[][..]),
        event::ReplanOutcome::Replace { packets } => (ReplanView::Replaced, &packets[..]),
        event::ReplanOutcome::Refer { .. } => (ReplanView::Referred, &[][..]),
    };
    let packets = packets.iter().map(|packet| packet.id.clone()).collect();
    StreamItem::Replanned { packet: progress.packet.id.clone(), remedy, packets }
}

fn call(state: &State, packet: PacketNumber) -> Option<CallView> {
    let progress = &state.worklist[packet];
    let subject = match progress.query {
        Some(_) => progress.case().map(|case| &state.worklist[case.subject]),
        None => Some(progress),
    };
    let attempt = progress.call()?;
    Some(CallView {
        packet: subject.map(|subject| subject.packet.id.clone()),
        attempt: attempt.number,
        role: attempt.dispatch.role,
        agent: attempt.dispatch.agent.to_string(),
        slot: attempt.dispatch.slot,
        node: attempt.dispatch.node.clone(),
    })
}

fn attempt_ended(call: CallView, worker_result: &WorkerResult) -> StreamItem {
    let ending = match worker_result.ending {
        event::Ending::Claimed | event::Ending::ClaimedOnFullDisk => EndingView::Claimed,
        event::Ending::Broke => EndingView::Broke,
        event::Ending::Blocked { .. } => EndingView::Blocked,
        event::Ending::Interrupted
        | event::Ending::Lost
        | event::Ending::NodeLost { .. }
        | event::Ending::Forgot => EndingView::Interrupted,
        event::Ending::Unavailable(_) => EndingView::Unavailable,
    };
    let summary = worker_result.report.summary.clone();
    StreamItem::AttemptEnded { call, ending, summary, usage: worker_result.usage }
}

/// Returns an item for each of the findings that is recorded on the packet's latest attempt.
fn finding_items(progress: &PacketProgress, findings: &[Finding]) -> Vec<StreamItem> {
    let Some(attempt) = progress.latest().filter(|_| progress.query.is_none()) else {
        return Vec::new();
    };
    let item = |Finding { gate, severity, message, .. }: &Finding| StreamItem::Finding {
        packet: progress.packet.id.clone(),
        finding: FindingView {
            attempt: attempt.number,
            gate: *gate,
            severity: *severity,
            message: message.clone(),
        },
    };
    findings.iter().filter(|finding| attempt.findings.contains(finding)).map(item).collect()
}
