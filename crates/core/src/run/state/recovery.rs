//! Applies the events that unblock a packet: an answer, a retry, or the planner's result.

use std::sync::Arc;

use super::{Answer, Phase, State};
use crate::base::agent::Role;
use crate::base::id::PacketNumber;
use crate::base::scope::Pattern;
use crate::plan::Allowance;
use crate::run::event::{ReplanOutcome, Request, Work};
use crate::run::query::Query;

impl State {
    pub(super) fn requested(&mut self, packet: PacketNumber, request: &Request) {
        match request {
            Request::Answer { text, files, allow } => {
                self.answer(packet, false, text, files, allow)
            }
            Request::Retry => self.retry(&[packet]),
            Request::Accept => self.accept(packet),
        }
    }

    /// Accepts that the packet needs no change. It goes to the merge queue as an empty change. Its
    /// checks must pass there like any other's, and its commit tells later runs that it is done.
    fn accept(&mut self, packet: PacketNumber) {
        let Some(attempt) = self.worklist.edit(packet).attempts.last_mut() else { return };
        let base = attempt.dispatch.base.clone();
        attempt.checked_work = Some(Work { commit: base.clone(), base });
        (attempt.approved, attempt.outdated) = (true, false);
        self.worklist.set_phase(packet, Phase::Shelved);
    }

    pub(super) fn retry(&mut self, packets: &[PacketNumber]) {
        for &packet in packets {
            self.reset_attempts(packet);
        }
        self.worklist.requeue_skipped();
        self.worklist.set_phases(packets.iter().map(|&packet| (packet, Phase::Queued)));
    }

    pub(super) fn consulted(&mut self, queries: &[Query]) {
        let numbers = queries.iter().map(|query| self.worklist.add_query(query)).collect();
        let Some((role, case)) = queries.first().and_then(|it| Some((it.role(), it.case()?)))
        else {
            return;
        };
        let subject = self.worklist.edit(case.subject);
        let question = subject.phase.question().map(str::to_owned);
        subject.queries = numbers;
        if role == Role::Planner {
            subject.replanned_at = subject.latest().map(|attempt| attempt.number);
            let root = subject.root;
            let root = self.worklist.edit(root);
            root.replans += 1;
            root.was_rewritten |= question.is_none();
        }
        self.worklist.set_phase(case.subject, Phase::Consulting { question });
    }

    pub(super) fn replanned(&mut self, packet: PacketNumber, remedy: &ReplanOutcome) {
        // With no question, it went to the planner because it had used its last attempt.
        if self.worklist[packet].phase.question().is_none() {
            self.reset_attempts(packet);
        }
        match remedy {
            ReplanOutcome::Answer { text, files } => self.answer(packet, true, text, files, &[]),
            ReplanOutcome::Replace { packets } => self.worklist.replace(packet, packets),
            ReplanOutcome::Refer { question, needs } => {
                self.worklist.edit(packet).needs.clone_from(needs);
                self.worklist.set_phase(packet, Phase::Waiting { question: question.clone() });
            }
        }
    }

    fn reset_attempts(&mut self, packet: PacketNumber) {
        let progress = self.worklist.edit(packet);
        progress.attempts_before_retry = progress.attempts.len();
    }

    fn answer(
        &mut self,
        packet: PacketNumber,
        by_planner: bool,
        text: &str,
        files: &[Pattern],
        allow: &[Allowance],
    ) {
        let progress = self.worklist.edit(packet);
        let question = progress.phase.question().unwrap_or_default().to_owned();
        progress.answers.push(Answer {
            by_planner,
            question,
            text: text.into(),
            files: files.into(),
            allow: allow.into(),
        });
        progress.packet = Arc::new(progress.widened((*progress.packet).clone()));
        self.worklist.set_phase(packet, Phase::Queued);
        if !files.is_empty() {
            self.worklist.remap_ownership();
        }
    }
}
